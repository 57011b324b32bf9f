#pragma once

#include <allot/policy/detail/beside_planner.hpp>
#include <allot/policy/detail/horizon/planning.hpp>
#include <cmath>

namespace allot {

/// A job's GPU-hours times its priority, halved for each `half_life` that it waits.
struct decaying_value {
  duration half_life = std::chrono::hours{24};

  [[nodiscard]] double operator()(const auto& /*view*/, const job_record& job,
                                  instant start) const {
    const double halvings = to_hours(start - job.since) / to_hours(half_life);
    return job.priority * job.size.gpus * to_hours(job.expected) * std::exp2(-halvings);
  }
};

/// Plans all waiting jobs on a grid of GPUs by time, around services' forecasts, for the most
/// value. It plans again at each event and starts only what is due now.
///
/// `value(view, job, start)` is what a job is worth if it starts then. It should not rise with
/// time. Where a policy ranks accounts, they take turns, and value counts only inside each. Beside
/// `budgets` or `fair_share`, funded jobs displace unfunded runs.
template <class Value = decaying_value>
struct horizon {
  using roles = allot::roles<role::setup, role::planner>;
  using needs = allot::needs<run_to_completion, detail::beside_planner>;

  duration length = std::chrono::hours{24};
  duration step = std::chrono::hours{1};
  /// Search steps for a plan of 32 jobs on up to 64 GPUs. Smaller plans need fewer, and larger
  /// ones get fewer, since each step costs more.
  int effort = 5000;
  /// How many of the most urgent jobs are planned.
  int depth = 200;
  /// After this wait, the oldest job goes first, in its account if those are ranked, whatever its
  /// value.
  duration patience = std::chrono::hours{48};
  Value value{};

  struct state {
    /// The starts within `length`, soonest first. The later ones of a large plan may be a `step`
    /// old.
    std::vector<planned_start> plan{};
    detail::planner_memory memory{};

    void persist(auto& archive) { archive(plan, memory); }
  };
  static constexpr snapshot_section section{"allot.horizon"};

  void set_up(auto& cycle) const {
    if (step <= duration::zero() || step > max_time / 100'000) {
      detail::reject("horizon.step", {"the step must be above 0s and at most 30d"});
    }
    if (length < step || length / step > 1000) {
      detail::reject("horizon.length",
                     {"the length must be from 1 to 1,000 steps of ", to_string(step)});
    }
    if (effort < 0) detail::reject("horizon.effort", {"effort cannot be negative"});
    if (depth < 1 || depth > 10'000) detail::reject("horizon.depth", {"depth is from 1 to 10,000"});
    if (!in_range(patience)) detail::reject("horizon.patience", {"patience cannot be negative"});
    detail::planner_memory& memory = state_of<horizon>(cycle).memory;
    memory.layout = detail::word_layout{cycle.cluster()};
    memory.menus.clear();
    memory.pool = gpu_pool{cycle.cluster()};
  }

  void plan(auto& cycle) const {
    // GPUs that are about to be free would distort the whole first slot. Their release calls again.
    for (const run_handle run : cycle.runs(run_state::leaving)) {
      if (!detail::gives_way(cycle[run])) return;
    }
    state& own = state_of<horizon>(cycle);
    detail::planning{cycle, *this, own.memory, own.plan}.run();
  }
};

}  // namespace allot
