#pragma once

#include <allot/core/time.hpp>
#include <optional>
#include <string_view>

/// Numbers, durations and flags as people write them. Each reader throws `value_error`.
namespace allot::runtime {

enum class decimal_mark { unknown, point, comma };

/// What `text` proves about its file's decimal mark. `1,234` and `1.234` prove nothing.
[[nodiscard]] decimal_mark decimal_evidence(std::string_view text);

/// A finite number. With an unknown mark, a point is decimal and `1,234` is an error.
[[nodiscard]] double parse_number(std::string_view text, decimal_mark mark = decimal_mark::point);

[[nodiscard]] int parse_count(std::string_view text, decimal_mark mark = decimal_mark::point);

/// Seconds, text such as `1h30m`, `HH:MM:SS` or `D-HH:MM:SS`; at most 100 years.
[[nodiscard]] duration parse_duration(std::string_view text,
                                      decimal_mark mark = decimal_mark::point);

/// The seconds in a unit such as `h` or `Minutes`; empty for other text.
[[nodiscard]] std::optional<double> unit_seconds(std::string_view unit);

[[nodiscard]] duration from_seconds(double seconds);

[[nodiscard]] bool parse_flag(std::string_view text);

/// `HH:MM:SS` and no other form, which is quick to read.
[[nodiscard]] std::optional<duration> plain_clock(std::string_view text);

}  // namespace allot::runtime
