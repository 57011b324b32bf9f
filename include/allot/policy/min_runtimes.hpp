#pragma once

#include <allot/policy.hpp>

namespace allot {

/// Gives a minimum runtime to each job that states none, and sets the terms of time limits.
struct min_runtimes {
  using roles = allot::roles<role::setup, role::terms>;

  /// For a resumable job. Any other gets the maximum.
  duration default_min_runtime = resumable_min_runtime;
  duration max_min_runtime = longest_min_runtime;
  /// The longest limit that protects a job that is not resumable. A budget may set its own.
  duration max_time_limit = longest_time_limit;
  /// Multiplies the charge for time that is protected beyond `max_min_runtime`.
  double time_limit_cost = 1;

  void set_up(const facts& cycle) const;

  void complete(const facts& /*view*/, application& job) const {
    if (!job.states_min_runtime) {
      job.min_runtime = job.resumable ? default_min_runtime : max_min_runtime;
    }
    if (!job.max_time_limit) job.max_time_limit = max_time_limit;
    job.limit.plain = max_min_runtime;
    job.limit.cost = time_limit_cost;
  }
};

#ifdef ALLOT_DEFINITIONS
ALLOT_RARE void min_runtimes::set_up(const facts& cycle) const {
  const duration longest = detail::longest_promise(cycle.cluster());
  if (max_min_runtime <= duration::zero() || max_min_runtime > std::min(longest, max_time)) {
    detail::reject("time_slice.max_min_runtime", {"max_min_runtime must be above 0s and at most ",
                                                  to_string(std::min(longest, max_time))});
  }
  if (!in_range(default_min_runtime)) {
    detail::reject("time_slice.default_min_runtime", {"default_min_runtime cannot be negative"});
  }
  if (!in_range(max_time_limit)) {
    detail::reject("time_slice.max_time_limit", {"max_time_limit must be from 0 to 2^48 ms"});
  }
  if (!(time_limit_cost > 0 && time_limit_cost <= 100)) {
    detail::reject("time_slice.time_limit_cost",
                   {"time_limit_cost must be above 0 and at most 100"});
  }
}
#endif

}  // namespace allot
