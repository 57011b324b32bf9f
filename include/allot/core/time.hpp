#pragma once

#include <allot/detail/linkage.hpp>
#include <chrono>
#include <cstdint>
#include <string>

namespace allot {

/// A length of time, in 64-bit milliseconds.
using duration = std::chrono::duration<std::int64_t, std::milli>;

/// A moment, as the time since an epoch of the host's choosing.
using instant = duration;

/// Longer than any run, and small enough that sums of a few do not overflow.
inline constexpr duration forever{std::int64_t{1} << 60};
inline constexpr instant never = forever;

/// The largest time or length that a request or an option may hold: about 8,900 years.
inline constexpr duration max_time{std::int64_t{1} << 48};

[[nodiscard]] constexpr bool in_range(duration length) {
  return length >= duration::zero() && length <= max_time;
}

[[nodiscard]] constexpr double to_seconds(duration length) {
  return static_cast<double>(length.count()) / 1e3;
}

[[nodiscard]] constexpr double to_hours(duration length) {
  return static_cast<double>(length.count()) / 3.6e6;
}

/// Exact text, such as `1d2h30m` or `1s500ms`.
[[nodiscard]] std::string to_string(duration length);

#ifdef ALLOT_DEFINITIONS
ALLOT_RARE std::string to_string(duration length) {
  struct unit {
    std::int64_t milliseconds;
    const char* suffix;
  };
  std::string text = length.count() < 0 ? "-" : "";
  for (const unit next : {unit{86'400'000, "d"}, unit{3'600'000, "h"}, unit{60'000, "m"},
                          unit{1'000, "s"}, unit{1, "ms"}}) {
    if (const std::int64_t count = length.count() / next.milliseconds; count != 0) {
      text += std::to_string(static_cast<std::uint64_t>(count < 0 ? -(count + 1) : count - 1) + 1);
      text += next.suffix;
      length %= next.milliseconds;
    }
  }
  return text.empty() ? "0s" : text;
}
#endif

}  // namespace allot
