#pragma once

#include <allot/engine/detail/persist/archive.hpp>
#include <allot/engine/detail/state/engine_state.hpp>
#include <allot/engine/roles.hpp>

namespace allot::detail {

template <class Data>
concept has_section = std::is_same_v<decltype(Data::section), const snapshot_section>;

/// The version of a job's `Data`, which states it as a policy does.
template <class Data>
constexpr std::uint32_t version_of() {
  if constexpr (has_section<Data>) return Data::section.version;
  return 1;
}

/// Writes and reads the engine's facts. Indexes, lanes and timers are rebuilt from them. Handles
/// keep their numbers, so that policies can store them. Enumerators are stored by number: add only
/// at the end. This is the one friend of the state's parts, so that the format stands in one place.
class persistence {
 public:
  template <class Archive>
  static void of_cluster(Archive& archive, cluster& machines) {
    const std::size_t count = archive.count(machines.size());
    for (node_id id = 0; id < count; ++id) {
      node next = Archive::loading ? node{} : machines[id];
      bool present = machines.has(id);
      archive(next.gpus, next.model, next.group, next.name, next.cost, next.nvlink, next.numa,
              present);
      if (archive.version() >= 2) archive(next.cpus, next.memory_gib);
      if (Archive::loading) machines.add(next);
      if (Archive::loading && !present) machines.remove(id);
    }
  }

  template <class Archive, class Engine>
  static void of_engine(Archive& archive, Engine& engine) {
    job_table& jobs = engine.jobs;
    archive(engine.time.now_, engine.time.last_tick_, jobs.submissions_, engine.held.starts_);
    of_names(archive, engine);
    // Release 1 gave the host's fields no version of their own.
    std::uint32_t data_version = Archive::loading ? 1 : version_of<typename Engine::data_type>();
    if (archive.version() >= 2) archive(data_version);
    archive.require(data_version <= version_of<typename Engine::data_type>(),
                    join({"its jobs' data has the newer version ", std::to_string(data_version)}));
    std::vector<job_handle> live;
    for (const job_record& job : jobs.records_) {
      if (job.handle != job_handle::none) live.push_back(job.handle);
    }
    of_slab(archive, jobs.records_, live, [&](const job_record& job) {
      if constexpr (Archive::loading) {
        archive.require(index_of(job.account) < engine.accounts.size() &&
                            index_of(job.user) < jobs.users_.names().size() && job.size.gpus > 0,
                        contradiction);
        jobs.handles_.insert(job.id, job.handle);
        jobs.count(job, 1);
        engine.queue.set_key(job, {});
      }
      of_data(archive, engine.data(job), data_version);
    });
    of_allocations(archive, engine);
    if (archive.version() < 2) return;
    of_decisions(archive, engine.decisions);
    of_bookings(archive, engine);
  }

  /// Ranks and keys are facts too, since they were taken at moments that have passed. Those that
  /// other orderings gave are taken `afresh`.
  template <class Archive, class Engine>
  static void of_order(Archive& archive, Engine& engine, std::size_t accounts,
                       bool afresh = false) {
    job_queue& queue = engine.queue;
    bool changed = afresh || accounts != engine.accounts.size();
    for (std::size_t at = 1; at < accounts; ++at) {
      const auto& own = queue.accounts().ranks().key(static_cast<account_id>(at));
      std::vector<double> fields(own.rest.begin(), own.rest.end());
      if (queue.ranks_accounts()) fields.insert(fields.begin(), own.first);
      const std::size_t orderings = fields.size();
      archive(fields);
      changed |= fields.size() != orderings;
      if (Archive::loading && !changed)
        queue.accounts().set_rank(static_cast<account_id>(at), fields);
    }
    // Version 1 has fair share's ranks in another unit, which must not mix with new ones.
    if (changed || archive.version() < 2) engine.rank_all();
    engine.jobs.each([&](const job_record& job) {
      std::vector<sort_key> keys = queue.keys(job.handle);
      const std::size_t orderings = keys.size();
      bool queued = queue.need_of(job.handle) != need::none;
      archive(keys, queued);
      if (!Archive::loading) return;
      keys.size() == orderings && !afresh ? queue.set_key(job, keys) : engine.set_key(job);
      if (queued) engine.requeue(job);
    });
    archive(engine.time.alarm_, engine.time.decision_due_);
    if (changed) engine.time.note_change();
  }

 private:
  static constexpr std::string_view contradiction = "its facts contradict each other";

  static void of_record(auto& archive, job_record& job) {
    archive(job.id, job.account, job.user, job.size.gpus, job.size.nodes, job.size.models,
            job.priority, job.min_runtime, job.protection.minimum, job.protection.grace,
            job.expected, job.worked, job.since, job.sequence, job.attempts, job.resumable,
            job.has_estimate, job.promoted, job.cancelled, job.interrupted.why, job.interrupted.at,
            job.interrupted.for_job);
    if (archive.version() < 2) return;
    archive(job.limit.length, job.limit.longest, job.limit.plain, job.limit.cost, job.limit.effect,
            job.extension, job.outlived, job.let_down, job.held, job.held_at, job.per_gpu.cpus,
            job.per_gpu.memory);
  }

  /// Each job's data has a length of its own, so that reading too much or too little shows.
  template <class Archive>
  static void of_data(Archive& archive, auto& data, std::uint32_t version) {
    if (archive.version() < 2) return archive(data);
    std::string bytes;
    if constexpr (Archive::loading) {
      archive(bytes);
      Archive own{version, bytes};
      try {
        own(data);
        own.require(own.unread().empty(), "it holds more than was read");
      } catch (const bad_snapshot& wrong) {
        throw bad_snapshot{join({"a job's data does not suit its persist (", wrong.what(),
                                 "); a new field needs a higher version in the data's `section`"})};
      }
    } else {
      Archive own{version};
      own(data);
      archive(own.written());
    }
  }

  static void of_record(auto& archive, run_record& run) {
    archive(run.job, run.state, run.idle, run.id.attempt, run.sequence, run.started, run.funded_at,
            run.safe_until, run.grace, run.deadline, run.gpus);
    if (archive.version() >= 2) archive(run.leeway);
  }

  static void of_record(auto& archive, claim_record& claim) {
    archive(claim.job, claim.kind, claim.funded, claim.touched, claim.from, claim.until,
            claim.promised_by, claim.gpus);
    if (archive.version() >= 2) archive(claim.widened);
  }

  /// Transfers the records that are `live`, in that order, and calls `each` on them.
  template <class Archive, class Handle, class Record>
  static void of_slab(Archive& archive, slab<Handle, Record>& all, std::vector<Handle> live,
                      auto each) {
    std::vector<Handle> spare(all.spare().begin(), all.spare().end());
    archive(live, spare);
    if constexpr (Archive::loading) {
      std::vector<bool> seen(live.size() + spare.size());
      for (const std::vector<Handle>* list : {&live, &spare}) {
        for (const Handle handle : *list) {
          archive.require(index_of(handle) < seen.size() && !seen[index_of(handle)], contradiction);
          seen[index_of(handle)] = true;
          all.ensure(handle);
        }
      }
      for (const Handle handle : spare) all.recycle(handle);
      for (const Handle handle : live) all[handle].handle = handle;
    }
    for (const Handle handle : live) {
      of_record(archive, all[handle]);
      each(all[handle]);
    }
  }

  template <class Archive>
  static void of_names(Archive& archive, engine_state& state) {
    std::vector<std::string> accounts;
    for (std::size_t at = 1; at < state.accounts.size(); ++at) {
      accounts.push_back(state.accounts.name(static_cast<account_id>(at)));
    }
    std::vector<std::string> users = state.jobs.users_.names();
    std::vector<std::string> services = state.jobs.services_.names();
    archive(accounts, users, services);
    if constexpr (Archive::loading) {
      for (const std::string& name : accounts) {
        archive.require(account_tree::check(name).ok(), contradiction);
        state.accounts.add(name);
      }
      while (state.register_next_account()) continue;
      for (const std::string& name : users) state.jobs.users_.intern(name);
      for (const std::string& name : services) state.jobs.services_.intern(name);
    }
  }

  /// The job that a loaded run or claim is for.
  static job_record& owner_of(auto& archive, engine_state& state, job_handle job,
                              const block& gpus) {
    archive.require(state.jobs.records_.has(job) && state.jobs[job].handle == job &&
                        state.nodes().has(gpus) && !gpus.empty(),
                    contradiction);
    return state.jobs[job];
  }

  static void attach(auto& archive, engine_state& state, run_record& run) {
    job_record& job = owner_of(archive, state, run.job, run.gpus);
    const bool is_taken = state.held.any_holder(run.gpus, [](const auto& /*run*/) { return true; });
    archive.require(run.state <= run_state::late && !job.is_running() && !is_taken, contradiction);
    run.id.job = job.id;
    run.account = job.account;
    run.per_gpu = job.per_gpu;
    run.width = run.gpus.count();
    job.outlived |= run.is_funded() && run.state == run_state::exposed;
    run.rate = state.cluster().rate(run.gpus);
    state.held.exposed().note_terms(run.handle, job.is_funded());
    state.held.attach(run);
    state.timers.set(run);
    if (job.is_service())
      return state.held.replicas_.insert(allocations::key_of(run.id), run.handle);
    job.run = run.handle;
  }

  static void attach(auto& archive, engine_state& state, claim_record& claim) {
    job_record& job = owner_of(archive, state, claim.job, claim.gpus);
    archive.require(claim.kind <= claim_kind::replica && state.nodes().has(claim.widened),
                    contradiction);
    state.held.attach(claim);
    if (!job.is_service()) job.claim = claim.handle;
  }

  template <class Archive>
  static void of_allocations(Archive& archive, engine_state& state) {
    allocations& held = state.held;
    for (node_id id = 0; id < state.cluster().size(); ++id) {
      node_table::node_state node = state.nodes()[id];
      archive(node.healthy, node.failed);
      if (Archive::loading)
        held.set_health(id, node.healthy & state.nodes().all()[id], node.failed);
      resources taken = state.nodes().taken(id);
      if (archive.version() >= 2) archive(taken.cpus, taken.memory);
      if (Archive::loading) held.set_taken(id, taken);
    }
    std::vector<run_handle> runs;
    std::vector<claim_handle> claims;
    for (std::uint8_t number = 0; number < 4; ++number) {
      for (const run_handle run : held.in(run_state{number})) runs.push_back(run);
      for (const claim_handle claim : held.of(claim_kind{number})) claims.push_back(claim);
    }
    const auto index = [&](auto& record) {
      if (Archive::loading) attach(archive, state, record);
    };
    of_slab(archive, held.runs_, runs, index);
    of_slab(archive, held.claims_, claims, index);
    archive(state.evictions_);
    for (const eviction& next : state.evictions_)
      archive.require(held.runs_.has(next.run), contradiction);
  }

  template <class Archive>
  static void of_bookings(Archive& archive, engine_state& state) {
    archive(state.held.longest_grace_);
    const std::size_t count = archive.count(state.bookings.all().size());
    for (std::size_t at = 0; at < count; ++at) {
      booking_record next = Archive::loading ? booking_record{} : state.bookings.all()[at];
      archive(next.id, next.account, next.from, next.until, next.begun, next.gpus,
              next.charged_from);
      if (!Archive::loading) continue;
      archive.require(!next.gpus.empty() &&
                          std::prev(next.gpus.end())->node < state.cluster().size() &&
                          index_of(next.account.value_or(account_id::root)) < state.accounts.size(),
                      contradiction);
      state.add(next);
    }
  }

  /// The count of decisions, and those that a hook's exception kept from the host.
  template <class Archive>
  static void of_decisions(Archive& archive, outbox& box) {
    archive(box.made_);
    const std::size_t count = archive.count(box.undelivered_ ? box.decisions_.size() : 0);
    if constexpr (Archive::loading) {
      box.decisions_.resize(count);
      box.hold_back();
    }
    for (decision& made : std::span{box.decisions_}.first(count)) {
      archive(made.what, made.run.job, made.run.attempt, made.gpus, made.funded, made.until,
              made.why, made.sequence, made.for_job, made.for_booking);
    }
  }
};

}  // namespace allot::detail
