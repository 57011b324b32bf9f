#include "formats/dates.hpp"

#include <date/date.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <optional>

#include "formats/input_error.hpp"
#include "formats/text.hpp"

namespace allot::runtime {
namespace {

/// Reads from the front of a text. A stream would cost microseconds for each of a million dates.
class scanner {
 public:
  explicit scanner(std::string_view text) : rest_{text} {}

  /// -1 if no digit is next.
  int number(std::size_t most_digits) {
    const std::string_view head = rest_.substr(0, most_digits);
    unsigned value = 0;
    const auto [end, error] = std::from_chars(head.data(), head.data() + head.size(), value);
    rest_.remove_prefix(static_cast<std::size_t>(end - head.data()));
    return error == std::errc{} ? static_cast<int>(value) : -1;
  }

  /// The character taken, or 0.
  char one_of(std::string_view characters) {
    if (rest_.empty() || characters.find(rest_[0]) == std::string_view::npos) return 0;
    const char taken = rest_[0];
    rest_.remove_prefix(1);
    return taken;
  }

  bool word(std::string_view lower) {
    if (lower_case(rest_.substr(0, lower.size())) != lower) return false;
    rest_.remove_prefix(lower.size());
    return true;
  }

  void skip_spaces() {
    while (one_of(" ") != 0 || word("\xC2\xA0") || word("\xE2\x80\xAF")) {
    }
  }

  [[nodiscard]] bool done() const { return rest_.empty(); }

 private:
  std::string_view rest_;
};

struct written_date {
  std::array<int, 3> parts{};
  char separator = 0;

  [[nodiscard]] bool year_first() const { return parts[0] > 31; }
};

std::optional<written_date> scan_date(scanner& in) {
  written_date found;
  found.parts[0] = in.number(4);
  found.separator = in.one_of("-/.");
  found.parts[1] = in.number(2);
  if (found.separator == 0 || in.one_of("-/.") != found.separator) return std::nullopt;
  found.parts[2] = in.number(4);
  if (*std::min_element(found.parts.begin(), found.parts.end()) < 0) return std::nullopt;
  return found;
}

std::optional<duration> scan_time(scanner& in) {
  int hours = in.number(2);
  const int minutes = in.one_of(":") != 0 ? in.number(2) : -1;
  const int seconds = in.one_of(":") != 0 ? in.number(2) : 0;
  double fraction = 0;
  if (in.one_of(".,") != 0) {
    double scale = 0.1;
    for (int digit = in.number(1); digit >= 0; digit = in.number(1)) {
      fraction += digit * scale;
      scale /= 10;
    }
  }
  in.skip_spaces();
  if (const bool morning = in.word("am"); morning || in.word("pm")) {
    if (hours < 1 || hours > 12) return std::nullopt;
    hours = hours % 12 + (morning ? 0 : 12);
  }
  if (hours < 0 || hours > 23 || minutes < 0 || minutes > 59 || seconds < 0 || seconds > 60) {
    return std::nullopt;
  }
  return std::chrono::seconds{(hours * 60 + minutes) * 60 + seconds} +
         duration{std::llround(fraction * 1000)};
}

bool scan_zone(scanner& in, timestamp& found) {
  in.skip_spaces();
  found.has_zone = in.word("z") || in.word("utc") || in.word("gmt");
  if (const char sign = in.one_of("+-"); sign != 0) {
    const int hours = in.number(2);
    in.one_of(":");
    const int minutes = in.done() ? 0 : in.number(2);
    if (hours < 0 || hours > 14 || minutes < 0 || minutes > 59) return false;
    found.time -= std::chrono::minutes{hours * 60 + minutes} * (sign == '+' ? 1 : -1);
    found.has_zone = true;
  }
  return in.done();
}

date::year_month_day calendar_day(const written_date& written, date_order order) {
  const auto [first, second, third] = written.parts;
  const auto unsigned_of = [](int part) { return static_cast<unsigned>(std::min(part, 99)); };
  if (written.year_first()) {
    return {date::year{first}, date::month{unsigned_of(second)}, date::day{unsigned_of(third)}};
  }
  const bool day_first = order == date_order::day_first;
  return {date::year{third < 100 ? third + 2000 : third},
          date::month{unsigned_of(day_first ? second : first)},
          date::day{unsigned_of(day_first ? first : second)}};
}

}  // namespace

bool looks_like_date(std::string_view text) {
  scanner in{text};
  return scan_date(in).has_value();
}

date_order date_evidence(std::string_view text) {
  scanner in{text};
  const std::optional<written_date> written = scan_date(in);
  if (!written || written->year_first()) return date_order::unknown;
  if (written->parts[0] > 12 || written->separator == '.') return date_order::day_first;
  return written->parts[1] > 12 ? date_order::month_first : date_order::unknown;
}

timestamp parse_date(std::string_view text, date_order order) {
  const auto wrong = [&] {
    return value_error{in_quotes(text) +
                       " is not a date; write it like 2026-03-04 15:30:00, with "
                       "Z or +02:00 after it for a zone"};
  };
  scanner in{text};
  const std::optional<written_date> written = scan_date(in);
  if (!written) throw wrong();
  if (order == date_order::unknown && !written->year_first() &&
      written->parts[0] != written->parts[1]) {
    throw value_error{in_quotes(text) +
                      " could have the day or the month first; set date_order = "
                      "\"dmy\" or \"mdy\" under [workload]"};
  }
  const date::year_month_day day = calendar_day(*written, order);
  if (!day.ok() || day.year() < date::year{1970}) throw wrong();
  timestamp found{date::sys_days{day}.time_since_epoch()};
  in.one_of("Tt,");
  in.skip_spaces();
  if (in.done()) return found;
  const std::optional<duration> time = scan_time(in);
  if (!time || !scan_zone(in, found)) throw wrong();
  found.time += *time;
  return found;
}

}  // namespace allot::runtime
