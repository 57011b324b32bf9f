#pragma once

#include <allot/core/block.hpp>
#include <allot/core/ids.hpp>
#include <allot/core/reason.hpp>
#include <allot/core/time.hpp>
#include <optional>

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
  /// Its place in the order of decisions, from 1. A snapshot keeps the count.
  std::uint64_t sequence = 0;
  /// For `preempt`, the job or service, or else the booking, that the run makes room for.
  std::optional<job_id> for_job{};
  std::optional<booking_id> for_booking{};

  /// Whether the run is a replica of service number `service_number(run.job)`.
  [[nodiscard]] bool is_replica() const { return run.job >= first_service_id; }

  /// Whether they tell the host to do the same. The fields for auditing do not count.
  friend bool operator==(const decision& left, const decision& right) {
    return left.what == right.what && left.run == right.run && left.gpus == right.gpus &&
           left.funded == right.funded && left.until == right.until && left.why == right.why;
  }
};

}  // namespace allot
