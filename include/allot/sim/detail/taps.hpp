#pragma once

#include <allot/core/time.hpp>
#include <functional>

namespace allot::sim::detail {

/// Hears what the figures are summed from, so that a chart cannot disagree with them. Any may be
/// empty.
struct taps {
  using stretch = std::function<void(instant from, instant until, int gpus)>;

  /// A job was queued or running.
  stretch job_asked{};
  stretch service_asked{};
  /// GPUs were free, but made no block for a job that waited.
  stretch scattered{};
  std::function<void(int gpus, double seconds)> waited{};
};

}  // namespace allot::sim::detail
