#pragma once

#include <allot/policy/compact.hpp>
#include <allot/policy/displace.hpp>
#include <allot/policy/lend.hpp>
#include <allot/policy/preempt.hpp>
#include <allot/policy/protect.hpp>
#include <allot/policy/ration.hpp>
#include <allot/policy/reserve.hpp>
#include <allot/policy/vacate.hpp>

namespace allot {

/// The time-slice contract: a funded run is safe for its minimum runtime, and after that runs
/// until its GPUs are needed. It is a bundle of small policies, each usable without the rest.
struct time_slice {
  duration default_min_runtime = resumable_min_runtime;
  duration max_min_runtime = longest_min_runtime;
  /// The time from a notice to the release.
  duration grace = default_grace;
  /// Resumable jobs may start unfunded on GPUs that would idle, or that cannot be promised yet.
  bool lend_idle = false;
  /// Equal jobs of one account take turns.
  bool rotate = false;
  /// A job that is not resumable runs to its time limit, if that is no longer than this.
  duration max_time_limit = longest_time_limit;
  /// Multiplies the charge for time that is protected beyond `max_min_runtime`.
  double time_limit_cost = 1;

  [[nodiscard]] auto parts() const {
    return bundle{
        min_runtimes{default_min_runtime, max_min_runtime, max_time_limit, time_limit_cost},
        protect{grace},
        displace{rotate},
        preempt{},
        compact{},
        vacate{},
        reserve{max_min_runtime},
        lend{lend_idle},
        ration{}};
  }
};

}  // namespace allot
