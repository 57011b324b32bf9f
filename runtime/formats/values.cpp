#include "formats/values.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <allot/detail/text.hpp>
#include <boost/algorithm/string/replace.hpp>
#include <charconv>
#include <cmath>

#include "text/text.hpp"

namespace allot::runtime {
namespace {

constexpr std::string_view digits = "0123456789";
constexpr double longest_seconds = 100 * 365.25 * 86'400;

std::optional<double> plain_number(std::string_view text) {
  // Most are whole, and those are read several times faster.
  std::uint32_t whole = 0;
  const auto read = std::from_chars(text.data(), text.data() + text.size(), whole);
  if (read.ec == std::errc{} && read.ptr == text.data() + text.size()) return whole;
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc{} || end != text.data() + text.size() || !std::isfinite(value)) {
    return std::nullopt;
  }
  return value;
}

/// Whether `text` is like `12,345,678`, with this separator.
bool is_grouped(std::string_view text, char separator) {
  if (text.starts_with('-') || text.starts_with('+')) text.remove_prefix(1);
  if (text.find(separator) == std::string_view::npos || text.ends_with(separator)) return false;
  const std::string_view first = detail::take_until(text, separator);
  bool grouped = is_digits(first) && first.size() <= 3 && first[0] != '0';
  while (grouped && !text.empty()) {
    const std::string_view group = detail::take_until(text, separator);
    grouped = is_digits(group) && group.size() == 3;
  }
  return grouped;
}

std::optional<double> written_number(std::string_view text, decimal_mark mark) {
  if (mark != decimal_mark::comma || text.find('.') == std::string_view::npos) {
    if (const auto plain = plain_number(text)) return plain;
  }
  std::string clean{text};
  for (const std::string_view space : {"\xC2\xA0", "\xE2\x80\xAF", "\xE2\x80\x99", "'"}) {
    boost::replace_all(clean, space, " ");
  }
  if (const decimal_mark proven = decimal_evidence(clean); proven != decimal_mark::unknown) {
    mark = proven;
  } else if (mark == decimal_mark::unknown && is_grouped(clean, ',')) {
    throw ambiguous_value{ambiguous_value::doubt::decimal,
                          in_quotes(text) + " could have a decimal comma or a thousands separator"};
  }
  const char decimal = mark == decimal_mark::comma ? ',' : '.';
  const std::string whole = clean.substr(0, clean.find(decimal));
  for (const char separator : {decimal == ',' ? '.' : ',', ' '}) {
    if (!is_grouped(whole, separator)) continue;
    const auto end = clean.begin() + std::ssize(whole);
    clean.erase(std::remove(clean.begin(), end, separator), end);
  }
  if (decimal == ',') std::ranges::replace(clean, ',', '.');
  return plain_number(clean);
}

std::optional<double> seconds_with_units(std::string_view text, decimal_mark mark) {
  double total = 0;
  while (!text.empty()) {
    const std::size_t unit_at = std::min(text.find_first_not_of("0123456789., "), text.size());
    const std::size_t next_at = std::min(text.find_first_of(digits, unit_at), text.size());
    const auto count = written_number(trimmed(text.substr(0, unit_at)), mark);
    const auto unit = unit_seconds(trimmed(text.substr(unit_at, next_at - unit_at)));
    if (!count || !unit) return std::nullopt;
    total += *count * *unit;
    text.remove_prefix(next_at);
  }
  return total;
}

std::optional<double> seconds_on_clock(std::string_view text) {
  const std::string_view original = text;
  const bool has_days = text.find('-') != std::string_view::npos;
  const std::string_view days = has_days ? detail::take_until(text, '-') : "0";
  const std::string_view hours = detail::take_until(text, ':');
  const std::string_view minutes = detail::take_until(text, ':');
  if (!is_digits(days) || !is_digits(hours) || !is_digits(minutes)) return std::nullopt;
  if (text.empty() && !has_days) {
    throw value_error{fmt::format(
        "{} could be hours or minutes; write HH:MM:SS, or a unit as in 90m", in_quotes(original))};
  }
  std::string rest{text.empty() ? "0" : text};
  std::ranges::replace(rest, ',', '.');
  const double second = is_ascii_digit(rest[0]) ? plain_number(rest).value_or(60) : 60;
  const auto whole = [](std::string_view part) { return plain_number(part).value_or(HUGE_VAL); };
  if (whole(minutes) >= 60 || second >= 60) return std::nullopt;
  return ((whole(days) * 24 + whole(hours)) * 60 + whole(minutes)) * 60 + second;
}

/// Python and PostgreSQL write `2 days, 01:30:00`.
std::optional<double> seconds_with_clock(std::string_view text, decimal_mark mark) {
  const std::size_t space = text.rfind(' ');
  if (space == std::string_view::npos) return seconds_on_clock(text);
  std::string_view days = text.substr(0, space);
  if (days.ends_with(',')) days.remove_suffix(1);
  const auto whole = seconds_with_units(days, mark);
  const auto rest = seconds_on_clock(text.substr(space + 1));
  if (!whole || !rest) return std::nullopt;
  return *whole + *rest;
}

}  // namespace

std::optional<double> unit_seconds(std::string_view unit) {
  const std::string name = lower_case(unit);
  if (is_among(name, "s sec secs second seconds")) return 1;
  if (is_among(name, "m min mins minute minutes")) return 60;
  if (is_among(name, "h hr hrs hour hours")) return 3600;
  if (is_among(name, "d day days")) return 86'400;
  if (is_among(name, "w week weeks")) return 604'800;
  if (is_among(name, "ms msec millis milliseconds")) return 1e-3;
  if (is_among(name, "us µs μs usec micros microseconds")) return 1e-6;
  if (is_among(name, "ns nsec nanos nanoseconds")) return 1e-9;
  return std::nullopt;
}

decimal_mark decimal_evidence(std::string_view text) {
  const std::size_t last = text.find_last_of(".,");
  if (last == std::string_view::npos || text.find_first_not_of("0123456789.,+- ") < last) {
    return decimal_mark::unknown;
  }
  const bool comma = text[last] == ',';
  const std::string_view number = text.substr(0, text.find_first_not_of("0123456789.,+- "));
  if (!is_grouped(number, text[last])) return comma ? decimal_mark::comma : decimal_mark::point;
  if (text.find(text[last]) == last) return decimal_mark::unknown;
  return comma ? decimal_mark::point : decimal_mark::comma;
}

double parse_number(std::string_view text, decimal_mark mark) {
  if (const auto value = written_number(text, mark)) return *value;
  throw value_error{in_quotes(text) + " is not a number"};
}

int parse_count(std::string_view text, decimal_mark mark) {
  const std::optional<double> value = written_number(text, mark);
  if (!value || *value != std::floor(*value))
    throw value_error{in_quotes(text) + " is not a whole number"};
  if (*value < 0) throw value_error{in_quotes(text) + " is negative"};
  if (*value > 1e9) throw value_error{in_quotes(text) + " is too large"};
  return static_cast<int>(*value);
}

duration from_seconds(double seconds) {
  if (!(seconds >= 0)) throw value_error{fmt::format("{} is negative or no number", seconds)};
  if (seconds > longest_seconds) {
    throw value_error{fmt::format("{} s is over 100 years; a bare number is seconds", seconds)};
  }
  return duration{std::llround(seconds * 1000)};
}

std::optional<duration> plain_clock(std::string_view text) {
  if (text.size() != 8 || text[2] != ':' || text[5] != ':') return std::nullopt;
  int seconds = 0;
  for (std::size_t at = 0; at < 8; at += 3) {
    const int tens = text[at] - '0';
    const int ones = text[at + 1] - '0';
    if (tens < 0 || tens > (at == 0 ? 9 : 5) || ones < 0 || ones > 9) return std::nullopt;
    seconds = seconds * 60 + tens * 10 + ones;
  }
  return std::chrono::seconds{seconds};
}

duration parse_duration(std::string_view text, decimal_mark mark) {
  std::optional<double> seconds;
  if (text.find(':') != std::string_view::npos) {
    seconds = seconds_with_clock(text, mark);
  } else if (!text.empty()) {
    seconds =
        is_ascii_digit(text.back()) ? written_number(text, mark) : seconds_with_units(text, mark);
  }
  if (seconds) return from_seconds(*seconds);
  throw value_error{in_quotes(text) +
                    (text.starts_with('-') ? " is negative" : " is not a duration") +
                    "; write seconds, or text such as 90s, 15m, 1h30m, 7d or 01:30:00"};
}

std::optional<double> unit_bytes(std::string_view unit) {
  const std::string name = lower_case(unit);
  if (is_among(name, "b bytes")) return 1;
  const std::size_t prefix = std::string_view{"kmgt"}.find(name[0]);
  if (prefix == std::string_view::npos) return std::nullopt;
  if (name.size() > 1 && !is_among(name.substr(1), "b i ib")) return std::nullopt;
  return std::ldexp(1, 10 * static_cast<int>(prefix + 1));
}

std::int64_t parse_size(std::string_view text) {
  const std::string size = lower_case(trimmed(text));
  if (size == "0") return 0;
  const std::size_t unit_at = std::min(size.find_first_of("kmgt"), size.size());
  const std::optional<double> unit = unit_bytes(size.substr(unit_at));
  if (unit_at == 0 || !unit) {
    throw value_error{in_quotes(text) + " is not a size with a unit, such as 512M or 16G"};
  }
  const double bytes =
      parse_number(trimmed(size.substr(0, unit_at)), decimal_mark::unknown) * *unit;
  if (bytes < 0 || bytes > 1e18) throw value_error{in_quotes(text) + " is out of range"};
  return static_cast<std::int64_t>(std::ceil(bytes));
}

bool parse_flag(std::string_view text) {
  const std::string word = lower_case(text);
  if (word == "true" || word == "yes" || word == "y" || word == "1") return true;
  if (word == "false" || word == "no" || word == "n" || word == "0") return false;
  throw value_error{in_quotes(text) + " is neither true nor false"};
}

}  // namespace allot::runtime
