#pragma once

#include <algorithm>
#include <allot/core/decision.hpp>
#include <allot/detail/id_map.hpp>
#include <allot/engine/detail/holdings.hpp>
#include <allot/parts/account_tree.hpp>
#include <functional>
#include <tuple>
#include <vector>

namespace allot::detail {

/// The end of a run's protection or of its grace.
struct timer {
  instant at{};
  std::uint64_t sequence = 0;
  run_handle run = run_handle::none;

  [[nodiscard]] bool operator>(const timer& other) const {
    return std::tie(at, sequence) > std::tie(other.at, other.sequence);
  }
};

/// A run that a cancel or a failure has condemned, to be given notice at the next decision.
struct condemned {
  run_handle run = run_handle::none;
  std::uint64_t sequence = 0;
  cause why = cause::none;
};

enum class service_id : std::uint32_t {};

/// The facts of a scheduler that do not depend on its policies.
struct world {
  explicit world(cluster nodes)
      : machines{std::move(nodes)}, everything{gpu_pool::full(machines)}, held{machines} {
    if (machines.size() == 0) throw config_error{"nodes", "the cluster has no nodes"};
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
  std::vector<timer> timers;
  std::vector<condemned> doomed;
  std::vector<decision> decisions;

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

  /// When the run's own timer is due. A run is late only once its deadline has passed.
  [[nodiscard]] static instant due(const run_record& run) {
    if (run.state == run_state::leaving) return run.deadline + duration{1};
    return run.state == run_state::safe ? run.safe_until : never;
  }

  void set_timer(const run_record& run) {
    if (due(run) >= never) return;
    timers.push_back({due(run), run.sequence, run.handle});
    std::push_heap(timers.begin(), timers.end(), std::greater<>{});
  }

  void pop_timer() {
    std::pop_heap(timers.begin(), timers.end(), std::greater<>{});
    timers.pop_back();
  }

  /// The time of the next timer, once those of runs that have moved on are dropped.
  instant next_timer() {
    while (!timers.empty()) {
      const run_record& run = held.runs[timers.front().run];
      if (run.sequence == timers.front().sequence && due(run) == timers.front().at) {
        return timers.front().at;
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
  [[nodiscard]] bool suits(const footprint& size, const block& gpus) const {
    return gpus.count() == size.gpus &&
           std::all_of(gpus.begin(), gpus.end(), [&](const slice& part) {
             return part.node < machines.size() &&
                    (part.gpus & ~held.node(part.node).healthy) == 0 &&
                    size.accepts(machines.layout_of(part.node).model);
           });
  }

  [[nodiscard]] bool is_free(const block& gpus) const {
    return std::all_of(gpus.begin(), gpus.end(), [this](const slice& part) {
      return (part.gpus & ~held.node(part.node).free()) == 0;
    });
  }
};

}  // namespace allot::detail
