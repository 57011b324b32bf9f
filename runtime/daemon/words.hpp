#pragma once

#include <allot/core/time.hpp>
#include <string>

/// Times and sizes as a daemon shows them.
namespace allot::runtime {

/// Such as `3h20m` or `45s`: to the minute from ten minutes up, and to the second from one up.
[[nodiscard]] std::string rough_length(duration length);

/// Local time, such as `14:05:09`, with the date unless it is today.
[[nodiscard]] std::string clock_time(instant time);

/// Local time that is still clear in a log, such as `2026-03-01 14:05:09 CET`.
[[nodiscard]] std::string calendar_time(instant time);

/// Local time as a config takes it, such as `2026-03-01T14:05:09+01:00`.
[[nodiscard]] std::string config_time(instant time);

/// The same, to the millisecond.
[[nodiscard]] std::string exact_time(instant time);

/// Such as `1.5 GiB`.
[[nodiscard]] std::string memory_text(double gib);

}  // namespace allot::runtime
