#pragma once

#include <functional>
#include <optional>
#include <string_view>

#include "formats/values.hpp"

namespace allot::runtime {

/// Reads the times of one file, which must all be written alike: as durations from a start, as
/// dates, or as counts of a calendar, such as milliseconds since 1970.
class time_reader {
 public:
  explicit time_reader(conventions style) : style_{style} {}

  /// A bare number counts `unit` seconds, if that is given. Throws `value_error`.
  instant operator()(std::string_view text, std::optional<double> unit = {});

  /// Whether the times count from 1970, and not from a start.
  [[nodiscard]] bool has_dates() const { return seen_.value_or(form::offset) != form::offset; }
  /// Whether they are moments in UTC, and not readings of some local clock.
  [[nodiscard]] bool has_zone() const { return seen_ == form::zoned_date || seen_ == form::epoch; }

 private:
  enum class form { offset, date, zoned_date, epoch, day_number };

  void expect(form found, std::string_view text);

  conventions style_;
  std::optional<form> seen_;
};

/// Whether times that were read as seconds look like a spreadsheet's days from 2000 to 2100.
template <class Items, class TimeOf>
[[nodiscard]] bool like_day_numbers(const Items& items, TimeOf time_of) {
  bool has_fraction = false;
  for (const auto& item : items) {
    const std::int64_t thousandths = std::invoke(time_of, item).count();
    if (thousandths < 36'526'000 || thousandths > 73'051'000) return false;
    has_fraction = has_fraction || thousandths % 1000 != 0;
  }
  return has_fraction;
}

/// As `parse_duration`, but a bare number counts `unit` seconds. A unit of minutes or of hours also
/// settles which of them `10:30` begins with.
[[nodiscard]] duration parse_length(std::string_view text, decimal_mark mark,
                                    std::optional<double> unit);

}  // namespace allot::runtime
