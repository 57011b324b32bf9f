#pragma once

#include <allot/policy.hpp>

namespace allot {

/// Gives a minimum runtime to each job that states none.
struct min_runtimes {
  using roles = allot::roles<role::setup, role::terms>;

  /// For a resumable job. Any other gets the maximum.
  duration default_min_runtime = resumable_min_runtime;
  duration max_min_runtime = longest_min_runtime;

  [[gnu::cold]] void set_up(auto& cycle) const {
    const duration longest{(std::int64_t{1} << 60) / cycle.cluster().capacity()};
    if (max_min_runtime <= duration::zero() || max_min_runtime > std::min(longest, max_time)) {
      detail::reject("time_slice.max_min_runtime", {"max_min_runtime must be above 0s and at most ",
                                                    to_string(std::min(longest, max_time))});
    }
    if (!in_range(default_min_runtime)) {
      detail::reject("time_slice.default_min_runtime", {"default_min_runtime cannot be negative"});
    }
  }

  void complete(const auto& /*view*/, application& job) const {
    if (!job.states_min_runtime) {
      job.min_runtime = job.resumable ? default_min_runtime : max_min_runtime;
    }
  }
};

}  // namespace allot
