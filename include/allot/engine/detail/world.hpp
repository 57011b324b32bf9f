#pragma once

#include <algorithm>
#include <allot/core/decision.hpp>
#include <allot/detail/id_map.hpp>
#include <allot/engine/detail/block_store.hpp>
#include <allot/engine/detail/holdings.hpp>
#include <allot/parts/account_tree.hpp>
#include <vector>

namespace allot::detail {

/// The end of a run's protection or of its grace.
struct timer {
  instant at{};
  std::uint64_t sequence = 0;
  run_handle run = run_handle::none;

  struct later {
    [[nodiscard]] bool operator()(const timer& left, const timer& right) const {
      return left.at != right.at ? left.at > right.at : left.sequence > right.sequence;
    }
  };
};

/// A run that a cancel or a failure has condemned, to be given notice at the next decision.
struct condemned {
  run_handle run = run_handle::none;
  std::uint64_t sequence = 0;
  cause why = cause::none;

  void persist(auto& archive) { archive(run, sequence, why); }
};

enum class service_id : std::uint32_t {};

/// The facts of a scheduler that do not depend on its policies.
struct world {
  [[gnu::cold]] explicit world(cluster nodes)
      : machines{std::move(nodes)},
        everything{gpu_pool::full(machines)},
        held{machines},
        blocks{machines.size()} {
    if (machines.gpus() == 0) reject("nodes", {"the cluster has no nodes"});
  }

  cluster machines;
  gpu_pool everything;
  holdings held;
  account_tree accounts;
  name_table<user_id> users;
  name_table<service_id> services;
  slab<job_handle, job_record> jobs;
  id_map<job_handle> job_ids;
  id_map<run_handle> replica_ids;
  buffer<timer> timers;
  buffer<condemned> doomed;
  std::vector<decision> decisions;
  block_store blocks;

  instant now{};
  /// The earliest time that a policy asked to be woken at.
  instant alarm = never;
  duration tick = forever;
  instant last_tick{};
  std::uint64_t submissions = 0;
  std::uint64_t starts = 0;
  /// Something has happened since the last decision.
  bool unsettled = true;

  [[nodiscard]] static job_id replica_key(run_id run) { return run.job << 32U | run.attempt; }

  /// The run, if it is its job's current one or a live replica.
  [[nodiscard]] run_handle find_run(run_id run) const {
    const job_handle job = job_ids.find(run.job);
    if (job == job_handle::none) return run_handle::none;
    const run_handle found =
        jobs[job].is_service() ? replica_ids.find(replica_key(run)) : jobs[job].run;
    return found != run_handle::none && held.runs[found].id == run ? found : run_handle::none;
  }

  /// A record of the job's next run, which starts now and holds nothing yet.
  [[gnu::noinline]] run_record& new_run(job_record& job, const block& gpus) {
    const run_handle handle = held.runs.acquire();
    run_record& run = held.runs[handle];
    run.handle = handle;
    run.job = job.handle;
    run.account = job.account;
    run.idle = false;
    run.width = job.size.gpus;
    run.id = {job.id, ++job.attempts};
    run.sequence = ++starts;
    run.rate = machines.rate(gpus);
    run.started = now;
    run.grace = job.protection.grace;
    run.deadline = never;
    blocks.copy(gpus, run.gpus);
    if (!job.is_service()) job.run = handle;
    return run;
  }

  void recycle(run_record& run) {
    run.sequence = 0;
    blocks.recycle(run.gpus);
    held.runs.recycle(run.handle);
  }

  void recycle(claim_handle claim) {
    blocks.recycle(held.claims[claim].gpus);
    held.claims.recycle(claim);
  }

  [[gnu::noinline]] void tell_host(action what, const run_record& run, instant until,
                                   cause why = cause::none) {
    decisions.push_back({what, run.id, {}, run.is_funded(), until, why});
    blocks.copy(run.gpus, decisions.back().gpus);
  }

  /// Funds the run or not, and protects it as from `since`.
  void set_terms(run_record& run, bool funded, instant since) const {
    run.funded_at = funded ? since : never;
    run.safe_until = std::min(since + jobs[run.job].shield(funded), never);
    run.state = run.safe_until > now ? run_state::safe : run_state::exposed;
  }

  /// When the run's own timer is due. A run is late only once its deadline has passed.
  [[nodiscard]] static instant due(const run_record& run) {
    if (run.state == run_state::leaving) return run.deadline + duration{1};
    return run.state == run_state::safe ? run.safe_until : never;
  }

  [[gnu::noinline]] void set_timer(const run_record& run) {
    if (due(run) >= never) return;
    timers.push_back({due(run), run.sequence, run.handle});
    std::push_heap(timers.begin(), timers.end(), timer::later{});
  }

  [[gnu::noinline]] void pop_timer() {
    std::pop_heap(timers.begin(), timers.end(), timer::later{});
    timers.pop_back();
  }

  /// The time of the next timer, once those of runs that have moved on are dropped.
  [[gnu::noinline]] instant next_timer() {
    while (!timers.empty()) {
      const run_record& run = held.runs[timers[0].run];
      if (run.sequence == timers[0].sequence && due(run) == timers[0].at) {
        return timers[0].at;
      }
      pop_timer();
    }
    return never;
  }

  /// The soonest that the run's GPUs can be clear, if notice is given as early as it may be.
  [[nodiscard]] instant clears_at(const run_record& run) const {
    if (run.deadline != never) return run.state == run_state::leaving ? run.deadline : never;
    if (run.safe_until != never) return std::max(now, run.safe_until) + run.grace;
    return run.is_replica() ? never : std::max(now, run.started + jobs[run.job].span());
  }

  /// Whether `gpus` exist, are healthy, and are what a job of this size asks for.
  [[nodiscard, gnu::noinline]] bool suits(const footprint& size, const block& gpus) const {
    return gpus.count() == size.gpus &&
           std::all_of(gpus.begin(), gpus.end(), [&](const slice& part) {
             return part.node < machines.size() &&
                    (part.gpus & ~held.node(part.node).healthy) == 0 &&
                    size.accepts(machines.layout_of(part.node).model);
           });
  }

  /// Whether the cluster has all of `gpus`, in any health.
  [[nodiscard]] bool has_gpus(const block& gpus) const {
    return std::all_of(gpus.begin(), gpus.end(), [this](const slice& part) {
      return part.node < machines.size() && (part.gpus & ~everything[part.node]) == 0;
    });
  }

  /// Has the run given notice at the next decision if any of its GPUs has failed.
  void condemn_if_hit(const run_record& run) {
    const auto failed = [this](const slice& part) {
      return (part.gpus & held.node(part.node).failed) != 0;
    };
    if (std::any_of(run.gpus.begin(), run.gpus.end(), failed)) {
      doomed.push_back({run.handle, run.sequence, cause::failure});
    }
  }

  [[nodiscard, gnu::noinline]] bool is_free(const block& gpus) const {
    return std::all_of(gpus.begin(), gpus.end(), [this](const slice& part) {
      return (part.gpus & ~held.node(part.node).free()) == 0;
    });
  }
};

}  // namespace allot::detail
