#pragma once

#include <allot/policy/detail/beside_planner.hpp>
#include <allot/policy/min_runtimes.hpp>

namespace allot {

inline constexpr duration default_grace = std::chrono::minutes{5};

namespace detail {
inline void check_grace(duration grace) {
  if (!in_range(grace)) detail::reject("time_slice.grace", {"the grace cannot be negative"});
}

status too_long(const application& job, duration most);
}  // namespace detail

/// Protects a funded run for its minimum runtime, and refuses one above the maximum.
struct protect {
  using roles = allot::roles<role::setup, role::admission, role::protection>;
  using needs = allot::needs<min_runtimes>;

  /// The time from a notice to the release.
  duration grace = default_grace;

  void set_up(auto& cycle) const {
    detail::check_grace(grace);
    // Where promises last seconds, ranks that are minutes old would decide who yields.
    const duration longest = policy_of<min_runtimes>(cycle).max_min_runtime;
    if (longest < std::chrono::minutes{10}) {
      cycle.tick_every(std::max<duration>(longest / 2, std::chrono::seconds{1}));
    }
  }

  static status admit(const auto& view, const application& job) {
    const duration most = policy_of<min_runtimes>(view).max_min_runtime;
    return job.min_runtime <= most || job.limit.protects() ? status{} : detail::too_long(job, most);
  }

  /// From its second interruption on, a job's slices double while it uses them up. So they outgrow
  /// whatever a restart costs it, which the scheduler cannot see. Past an hour they stay within an
  /// eighth of the time that it has run, since long slices make shares coarse.
  [[nodiscard]] protection protection_for(const auto& view, const job_record& job) const {
    const duration earned = std::max(std::min(job.worked, resumable_min_runtime), job.worked / 8);
    const duration most = std::min(earned, policy_of<min_runtimes>(view).max_min_runtime);
    duration slice = job.min_runtime;
    for (std::uint32_t run = 1; run < job.attempts && job.is_funded() && slice < most; ++run) {
      slice = std::min(2 * slice, most);
    }
    return {slice, grace};
  }
};

/// Never interrupts a run. Claims then count on estimates.
struct run_to_completion {
  using roles = allot::roles<role::setup, role::protection>;

  /// If false, a job with `min_runtime = 0` stays open to displacement. So it does under `horizon`
  /// with budgets, where it would otherwise be protected at no charge.
  bool even_unfunded = true;
  duration grace = default_grace;

  void set_up(auto& /*cycle*/) const { detail::check_grace(grace); }

  template <class View>
  [[nodiscard]] protection protection_for(const View& /*view*/, const job_record& job) const {
    const bool all = even_unfunded && !detail::plans_under_budgets<View>;
    return {all || job.is_funded() ? forever : duration::zero(), grace};
  }
};

#ifdef ALLOT_DEFINITIONS
ALLOT_RARE status detail::too_long(const application& job, duration most) {
  return {error_code::refused,
          join({(job.states_min_runtime ? "its min_runtime of " : "its default min_runtime of "),
                to_string(job.min_runtime), " is above max_min_runtime; ask for ", to_string(most),
                " or less"})};
}
#endif

}  // namespace allot
