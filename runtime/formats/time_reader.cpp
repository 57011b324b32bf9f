#include "formats/time_reader.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <allot/core/ids.hpp>
#include <array>
#include <cmath>

#include "text/text.hpp"

namespace allot::runtime {
namespace {

bool is_bare_number(std::string_view text) {
  return !text.empty() && is_ascii_digit(text.back()) && text.find(':') == std::string_view::npos;
}

/// The time since 1970 of a number that is too large to be one from a start.
std::optional<instant> calendar_count(double count, std::optional<double> unit) {
  constexpr double day = 86'400;
  // A spreadsheet counts days from 1899, and too coarsely for parts of a second.
  if (unit == day && count > 36'526) return from_seconds(std::round((count - 25'569) * day));
  // From 1973 to 2068, counts of milliseconds, microseconds and nanoseconds do not overlap.
  for (const double per_second : {1e3, 1e6, 1e9}) {
    const double seconds = count / per_second;
    if (!unit && seconds >= 1e8 && seconds < 3.1e9) return from_seconds(seconds);
  }
  return std::nullopt;
}

}  // namespace

instant time_reader::operator()(std::string_view text, std::optional<double> unit) {
  if (seen_ == form::date || seen_ == form::zoned_date || looks_like_date(text)) {
    const timestamp found = parse_date(text, style_.dates);
    expect(found.has_zone ? form::zoned_date : form::date, text);
    return found.time;
  }
  try {
    std::optional<instant> epoch;
    if (is_bare_number(text)) epoch = calendar_count(parse_number(text, style_.decimal), unit);
    const instant time = epoch ? *epoch : parse_length(text, style_.decimal, unit);
    const form count = unit ? form::day_number : form::epoch;
    expect(epoch ? count : form::offset, text);
    return time;
  } catch (const ambiguous_value&) {
    throw;
  } catch (const value_error& wrong) {
    if (seen_) throw;
    throw value_error{fmt::format("{}; or a date such as 2026-03-04 15:30:00", wrong.what())};
  }
}

void time_reader::expect(form found, std::string_view text) {
  constexpr std::array names{"a time from the start", "a date with no zone", "a date with a zone",
                             "a calendar's count", "a spreadsheet's day number"};
  if (!seen_) seen_ = found;
  if (found == *seen_) return;
  throw value_error{fmt::format("{} is {}, but the first row has {}; write them all alike",
                                in_quotes(text), names.at(index_of(found)),
                                names.at(index_of(*seen_)))};
}

duration parse_length(std::string_view text, decimal_mark mark, std::optional<double> unit) {
  if (const std::optional<duration> clock = plain_clock(text)) return *clock;
  if (!unit) return parse_duration(text, mark);
  if (is_bare_number(text)) return from_seconds(parse_number(text, mark) * *unit);
  const bool two_parts =
      std::ranges::count(text, ':') == 1 && text.find('-') == std::string_view::npos;
  if (two_parts && unit == 3600.0) return parse_duration(std::string{text} + ":00", mark);
  if (two_parts && unit == 60.0) {
    const std::size_t colon = text.find(':');
    return from_seconds(parse_count(text.substr(0, colon)) * 60.0 +
                        to_seconds(parse_duration("0:00" + std::string{text.substr(colon)})));
  }
  return parse_duration(text, mark);
}

}  // namespace allot::runtime
