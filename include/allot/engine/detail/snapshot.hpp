#pragma once

#include <allot/engine/detail/composition.hpp>
#include <allot/engine/detail/set_up.hpp>
#include <allot/engine/detail/snapshot_file.hpp>

/// A scheduler's facts as bytes. Indexes, lanes and timers are rebuilt from them. Handles keep
/// their numbers, so that policies can store them. Enumerators are stored by number: add only at
/// the end.
namespace allot::detail {

inline constexpr snapshot_section cluster_section{"allot.cluster"};
inline constexpr snapshot_section engine_section{"allot.engine"};
inline constexpr snapshot_section order_section{"allot.order"};
inline constexpr std::string_view contradiction = "its facts contradict each other";

template <class Archive>
void persist_cluster(Archive& archive, cluster& machines) {
  const std::size_t count = archive.count(machines.size());
  for (node_id id = 0; id < count; ++id) {
    node next = Archive::loading ? node{} : machines[id];
    bool present = machines.has(id);
    archive(next.gpus, next.model, next.group, next.name, next.cost, next.nvlink, next.numa,
            present);
    if (Archive::loading) machines.add(next);
    if (Archive::loading && !present) machines.remove(id);
  }
}

void persist_record(auto& archive, job_record& job) {
  archive(job.id, job.account, job.user, job.size.gpus, job.size.nodes, job.size.models,
          job.priority, job.min_runtime, job.protection.minimum, job.protection.grace, job.expected,
          job.worked, job.since, job.sequence, job.attempts, job.resumable, job.has_estimate,
          job.promoted, job.cancelled, job.interrupted.why, job.interrupted.at,
          job.interrupted.for_job);
}

void persist_record(auto& archive, run_record& run) {
  archive(run.job, run.state, run.idle, run.id.attempt, run.sequence, run.started, run.funded_at,
          run.safe_until, run.grace, run.deadline, run.gpus);
}

void persist_record(auto& archive, claim_record& claim) {
  archive(claim.job, claim.kind, claim.funded, claim.touched, claim.from, claim.until,
          claim.promised_by, claim.gpus);
}

/// Transfers the records that are `live`, in that order, and calls `each` on them.
template <class Archive, class Handle, class Record, class Each>
void persist_slab(Archive& archive, slab<Handle, Record>& all, std::vector<Handle> live,
                  Each each) {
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
    persist_record(archive, all[handle]);
    each(all[handle]);
  }
}

template <class Archive>
void persist_names(Archive& archive, world& facts) {
  std::vector<std::string> accounts;
  for (std::size_t at = 1; at < facts.accounts.size(); ++at) {
    accounts.push_back(facts.accounts.name(static_cast<account_id>(at)));
  }
  std::vector<std::string> users = facts.users.names();
  std::vector<std::string> services = facts.services.names();
  archive(accounts, users, services);
  if constexpr (Archive::loading) {
    for (const std::string& name : accounts) {
      archive.require(account_tree::check(name).ok(), contradiction);
      facts.accounts.add(name);
    }
    for (const std::string& name : users) facts.users.intern(name);
    for (const std::string& name : services) facts.services.intern(name);
  }
}

/// The job that a loaded run or claim is for.
inline job_record& owner_of(world& facts, job_handle job, const block& gpus) {
  if (!facts.jobs.has(job) || facts.jobs[job].handle != job || !facts.has_gpus(gpus) ||
      gpus.empty()) {
    throw bad_snapshot{std::string{contradiction}};
  }
  return facts.jobs[job];
}

inline void index_loaded(world& facts, run_record& run) {
  job_record& job = owner_of(facts, run.job, run.gpus);
  bool sound = run.state <= run_state::late && !job.is_running();
  facts.held.each_holder(run.gpus, [&](const run_record& /*other*/) { sound = false; });
  if (!sound) throw bad_snapshot{std::string{contradiction}};
  run.id.job = job.id;
  run.account = job.account;
  run.width = run.gpus.count();
  run.rate = facts.machines.rate(run.gpus);
  facts.held.occupy(run);
  facts.set_timer(run);
  if (job.is_service()) return facts.replica_ids.insert(world::replica_key(run.id), run.handle);
  job.run = run.handle;
}

inline void index_loaded(world& facts, const claim_record& claim) {
  job_record& job = owner_of(facts, claim.job, claim.gpus);
  if (claim.kind > claim_kind::replica) throw bad_snapshot{std::string{contradiction}};
  facts.held.attach(claim);
  if (!job.is_service()) job.claim = claim.handle;
}

template <class Archive>
void persist_holdings(Archive& archive, world& facts) {
  for (node_id node = 0; node < facts.machines.size(); ++node) {
    holdings::node_state state = facts.held.node(node);
    archive(state.healthy, state.failed);
    if (Archive::loading)
      facts.held.set_health(node, state.healthy & facts.everything[node], state.failed);
  }
  std::vector<run_handle> runs;
  std::vector<claim_handle> claims;
  for (std::uint8_t number = 0; number < 4; ++number) {
    for (const run_handle run : facts.held.in(run_state{number})) runs.push_back(run);
    for (const claim_handle claim : facts.held.of(claim_kind{number})) claims.push_back(claim);
  }
  const auto index = [&]([[maybe_unused]] auto& record) {
    if constexpr (Archive::loading) index_loaded(facts, record);
  };
  persist_slab(archive, facts.held.runs, runs, index);
  persist_slab(archive, facts.held.claims, claims, index);
  archive(facts.doomed);
  for (const condemned& next : facts.doomed)
    archive.require(facts.held.runs.has(next.run), contradiction);
}

template <class Archive, class Machine>
void persist_engine(Archive& archive, Machine& machine) {
  archive(machine.now, machine.last_tick, machine.submissions, machine.starts);
  persist_names(archive, machine);
  if (Archive::loading) machine.register_accounts(false);
  std::vector<job_handle> jobs;
  for (const job_record& job : machine.jobs) {
    if (job.handle != job_handle::none) jobs.push_back(job.handle);
  }
  persist_slab(archive, machine.jobs, jobs, [&](const job_record& job) {
    if constexpr (Archive::loading) {
      archive.require(index_of(job.account) < machine.accounts.size() &&
                          index_of(job.user) < machine.users.names().size() && job.size.gpus > 0,
                      contradiction);
      machine.job_ids.insert(job.id, job.handle);
      machine.data.ensure(job.handle);
      machine.queue.set_key(job.handle, {});
    }
    archive(machine.data[job.handle]);
  });
  persist_holdings(archive, machine);
}

/// Ranks and keys are facts too, since they were taken at moments that have passed. Those that
/// another number of orderings gave are taken afresh.
template <class Archive, class Machine>
void persist_order(Archive& archive, Machine& machine, std::size_t accounts) {
  bool changed = accounts != machine.accounts.size();
  for (std::size_t at = 1; at < accounts; ++at) {
    auto key = machine.ranks.key(static_cast<account_id>(at));
    std::vector<double> fields(key.begin(), key.end());
    archive(fields);
    changed |= fields.size() != key.size();
    if (!Archive::loading || changed) continue;
    std::copy(fields.begin(), fields.end(), key.begin());
    machine.ranks.set(static_cast<account_id>(at), key);
  }
  if (changed) machine.rank_all();
  machine.view().each_job([&](const job_record& job) {
    auto key = machine.queue.key(job.handle);
    std::vector<sort_key> keys(key.keys.begin(), key.keys.end());
    bool queued = machine.queue.wish_of(job.handle) != wish::none;
    archive(keys, queued);
    if constexpr (Archive::loading) {
      if (keys.size() == key.keys.size()) {
        std::copy(keys.begin(), keys.end(), key.keys.begin());
        machine.queue.set_key(job.handle, {key.keys, job.since, job.sequence});
      } else {
        machine.set_key(job);
      }
      if (queued) machine.requeue(job);
    }
  });
  archive(machine.alarm, machine.unsettled);
  if (changed) machine.unsettled = true;
}

template <class Policy>
concept saves_or_has_no_state = std::is_same_v<state_t<Policy>, no_state> || requires {
  Policy::section.name;
};

/// Calls `visit(section, state)` for each policy whose state holds facts.
template <class... Policies, class Visit>
void each_section(composition<Policies...>& policies, Visit visit) {
  static_assert((saves_or_has_no_state<Policies> && ...),
                "allot: for a snapshot, a policy with a state says "
                "`static constexpr snapshot_section section{\"name\"};` or `section = not_saved`");
  [[maybe_unused]] const auto one = [&]<class Policy>(std::type_identity<Policy> /*type*/) {
    if constexpr (requires { requires !Policy::section.name.empty(); }) {
      visit(Policy::section, policies.template get<Policy>().state);
    }
  };
  (one(std::type_identity<Policies>{}), ...);
}

template <class Machine>
[[nodiscard]] std::string save(const Machine& source) {
  // One `persist` serves both ways, so it cannot be const. Writing stores nothing.
  auto& machine = const_cast<Machine&>(source);
  snapshot_file file;
  file.put(cluster_section, [&](auto& archive) { persist_cluster(archive, machine.machines); });
  file.put(engine_section, [&](auto& archive) { detail::persist_engine(archive, machine); });
  detail::each_section(machine.policies, [&](snapshot_section named, auto& state) {
    file.put(named, [&](auto& archive) { archive(state); });
  });
  file.put(order_section, [&](auto& archive) {
    detail::persist_order(archive, machine, machine.accounts.size());
  });
  return file.bytes();
}

/// `blank(cluster)` makes a machine with the scheduler's options and no facts.
template <class Machine, class Blank>
status load(Machine& target, std::string_view bytes, Blank blank) {
  try {
    snapshot_file file{bytes};
    cluster machines;
    file.take(cluster_section, [&](auto& archive) { persist_cluster(archive, machines); });
    Machine machine = blank(std::move(machines));
    file.take(engine_section, [&](auto& archive) { detail::persist_engine(archive, machine); });
    const std::size_t accounts = machine.accounts.size();
    detail::set_up(machine);
    detail::each_section(machine.policies, [&](snapshot_section named, auto& state) {
      file.take(named, [&](auto& archive) { archive(state); });
    });
    file.take(order_section,
              [&](auto& archive) { detail::persist_order(archive, machine, accounts); });
    file.require_all_taken();
    machine.next_timer();
    target = std::move(machine);
    return {};
  } catch (const bad_snapshot& wrong) {
    return {error_code::invalid, join({"the snapshot cannot be loaded: ", wrong.what()})};
  } catch (const config_error& wrong) {
    return {error_code::refused,
            join({"the snapshot does not suit these options: ", wrong.what()})};
  }
}

}  // namespace allot::detail
