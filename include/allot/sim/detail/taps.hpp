#pragma once

#include <allot/core/time.hpp>
#include <functional>
#include <string_view>

namespace allot::sim::detail {

/// Hears what the figures are summed from, so that a chart cannot disagree with them. Any may be
/// empty.
struct taps {
  using stretch = std::function<void(instant from, instant until, int gpus)>;
  using service_stretch =
      std::function<void(std::size_t service, instant from, instant until, int gpus)>;

  /// A job was queued or running.
  stretch job_asked{};
  /// So was a funded job of this account.
  std::function<void(std::string_view account, instant from, instant until, int gpus)> claimed{};
  /// What a service needed, and the part of it that was not served. Each comes in order of time.
  service_stretch service_asked{};
  service_stretch service_lacked{};
  /// GPUs were free, but made no block for a job that waited.
  stretch scattered{};
  std::function<void(std::string_view account, int gpus, double seconds)> waited{};
  /// Once for every account, parents too.
  std::function<void(std::string_view account, double share)> shared{};
};

}  // namespace allot::sim::detail
