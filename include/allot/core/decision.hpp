#pragma once

#include <allot/core/block.hpp>
#include <allot/core/ids.hpp>
#include <allot/core/reason.hpp>
#include <allot/core/time.hpp>

namespace allot {

enum class action {
  start,    ///< launch the run on `gpus`
  fund,     ///< a run that began unfunded is now charged and protected
  preempt,  ///< give the run notice, and report its release by `until`
};

/// One thing for the host to do.
struct decision {
  action what = action::start;
  run_id run{};
  block gpus{};
  /// Whether the run is charged to its account.
  bool funded = false;
  /// For `start` and `fund`, the end of protection. For `preempt`, the end of the grace.
  instant until{};
  /// For `preempt`, the cause.
  cause why = cause::none;

  /// Whether the run is a replica of service number `service_number(run.job)`.
  [[nodiscard]] bool is_replica() const { return run.job >= first_service_id; }

  friend bool operator==(const decision&, const decision&) = default;
};

}  // namespace allot
