#pragma once

#include <allot/core/time.hpp>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "text/input_error.hpp"

/// Numbers, durations, flags and dates as people write them. Each reader throws `value_error`.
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

/// The bytes in text such as `512M`, `1.5G` or `64GiB`. Units are powers of 1,024, as in Slurm and
/// Docker, and only 0 may go without one.
[[nodiscard]] std::int64_t parse_size(std::string_view text);

/// The bytes in a unit such as `M`, `GB` or `KiB`; empty for other text.
[[nodiscard]] std::optional<double> unit_bytes(std::string_view unit);

[[nodiscard]] bool parse_flag(std::string_view text);

/// `HH:MM:SS` and no other form, which is quick to read.
[[nodiscard]] std::optional<duration> plain_clock(std::string_view text);

/// Which comes first in a date such as `03/04/2026`.
enum class date_order { unknown, day_first, month_first };

struct timestamp {
  /// Since 1970. A date with no zone is read as UTC.
  instant time{};
  bool has_zone = false;
};

/// Whether `text` is meant as a date and not as a duration.
[[nodiscard]] bool looks_like_date(std::string_view text);

/// What `text` proves about its file's order, as `25/12/2026` does.
[[nodiscard]] date_order date_evidence(std::string_view text);

/// A date with an optional time and zone. Throws `value_error`.
[[nodiscard]] timestamp parse_date(std::string_view text, date_order order = date_order::unknown);

/// Settles what a file may leave ambiguous.
struct conventions {
  decimal_mark decimal = decimal_mark::unknown;
  date_order dates = date_order::unknown;
  /// Whether the user gives these as flags, and not as keys of a scenario.
  bool from_flags = false;
};

/// A value that has two readings. Only whoever reads its file knows how the user can settle it.
class ambiguous_value : public value_error {
 public:
  enum class doubt { decimal, dates };

  ambiguous_value(doubt about, const std::string& message) : value_error{message}, about_{about} {}

  /// The flag or the key that settles it.
  [[nodiscard]] std::string remedy(const conventions& given) const {
    if (about_ == doubt::decimal) {
      return given.from_flags ? "add --decimal , or --decimal ."
                              : R"(set decimal = "," or "." under [workload])";
    }
    return given.from_flags ? "add --date-order dmy or --date-order mdy"
                            : R"(set date_order = "dmy" or "mdy" under [workload])";
  }

 private:
  doubt about_;
};

}  // namespace allot::runtime
