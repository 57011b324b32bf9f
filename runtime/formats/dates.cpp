#include <date/date.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <optional>
#include <span>

#include "formats/values.hpp"
#include "text/text.hpp"

namespace allot::runtime {
namespace {

/// Reads from the front of a text. `date::from_stream` takes six to nine times as long even with
/// the right format at hand, and no format can say `4th`, `Sept` or `15:30:00,5`.
class scanner {
 public:
  explicit scanner(std::string_view text) : rest_{text} {}

  /// -1 if no digit is next.
  int number(std::size_t most_digits) {
    const std::size_t count = std::min(digits_ahead(), most_digits);
    int value = count == 0 ? -1 : 0;
    for (const char digit : rest_.substr(0, count)) value = value * 10 + (digit - '0');
    rest_.remove_prefix(count);
    return value;
  }

  /// The four digits that end the text, or -1.
  int last_number() {
    if (rest_.size() < 5) return -1;
    scanner end{rest_.substr(rest_.size() - 4)};
    rest_ = trimmed(rest_.substr(0, rest_.size() - 4));
    return end.digits_ahead() == 4 ? end.number(4) : -1;
  }

  /// The character taken, or 0.
  char one_of(std::string_view characters) {
    if (done() || std::ranges::count(characters, rest_[0]) == 0) return 0;
    const char taken = rest_[0];
    rest_.remove_prefix(1);
    return taken;
  }

  /// Takes the next word if it is one of `words`, or three letters or more of its beginning where
  /// `shortened`. Returns its position, or -1.
  int word(std::span<const std::string_view> words, bool shortened = false) {
    if (done() || !is_ascii_letter(rest_[0])) return -1;
    const std::string next =
        lower_case({rest_.begin(), std::ranges::find_if_not(rest_, is_ascii_letter)});
    for (std::size_t at = 0; at < words.size(); ++at) {
      if (shortened && next.size() >= 3 ? !words[at].starts_with(next) : words[at] != next)
        continue;
      rest_.remove_prefix(next.size());
      return static_cast<int>(at);
    }
    return -1;
  }

  /// Passes over spaces of any kind, and over `others`.
  void skip(std::string_view others = "") {
    for (std::size_t before = 0; !done() && before != rest_.size();) {
      before = rest_.size();
      if (one_of(" ") != 0 || one_of(others) != 0) continue;
      if (rest_.starts_with("\xC2\xA0")) rest_.remove_prefix(2);
      if (rest_.starts_with("\xE2\x80\xAF")) rest_.remove_prefix(3);
    }
  }

  [[nodiscard]] std::size_t digits_ahead() const {
    return static_cast<std::size_t>(std::ranges::find_if_not(rest_, is_ascii_digit) -
                                    rest_.begin());
  }

  /// The character after the digits that are next, or 0.
  [[nodiscard]] char after_digits() const {
    return digits_ahead() < rest_.size() ? rest_[digits_ahead()] : '\0';
  }

  [[nodiscard]] bool done() const { return rest_.empty(); }

 private:
  std::string_view rest_;
};

template <std::size_t Count>
using word_list = std::array<std::string_view, Count>;

constexpr word_list<12> month_names{"january",   "february", "march",    "april",
                                    "may",       "june",     "july",     "august",
                                    "september", "october",  "november", "december"};
constexpr word_list<7> day_names{"monday", "tuesday",  "wednesday", "thursday",
                                 "friday", "saturday", "sunday"};
constexpr word_list<4> ordinal_endings{"st", "nd", "rd", "th"};
constexpr word_list<2> before_time{"t", "at"};
constexpr word_list<2> half_days{"am", "pm"};
/// CST, IST and BST each name several zones.
constexpr word_list<15> zone_names{"z",   "utc", "gmt", "cet", "cest", "eet", "eest", "jst",
                                   "est", "edt", "cdt", "mst", "mdt",  "pst", "pdt"};
constexpr std::array<int, 15> zone_hours{0, 0, 0, 1, 2, 2, 3, 9, -5, -4, -5, -7, -6, -8, -7};

struct written_date {
  int year = 0;
  int month = 0;
  int day = 0;
  /// If not 0, month and day stand as written before the year, and may be the other way round.
  char separator = 0;

  [[nodiscard]] bool complete() const { return std::min({year, month, day}) >= 0; }
};

/// `March 4th, 2026`, or `Mar 4 15:30:00 2026` as `date` prints it.
written_date scan_after_month(scanner& in, int month) {
  in.skip(".-/");
  const int day = in.digits_ahead() > 2 ? -1 : in.number(2);
  in.word(ordinal_endings);
  in.skip(",-/");
  return {in.after_digits() == ':' ? in.last_number() : in.number(4), month, day};
}

written_date scan_from_number(scanner& in) {
  // 20260304T153000, and 20260304153000, which as a number would be no time at all.
  if (const std::size_t count = in.digits_ahead(); count > 4) {
    if (count != 14 && (count != 8 || in.after_digits() != 'T')) return {-1};
    return {in.number(4), in.number(2), in.number(2)};
  }
  const int first = in.number(4);
  const char separator = in.one_of("-/.");
  if (separator != 0 && in.digits_ahead() > 0) {
    const int second = in.number(2);
    const int third = in.one_of("-/.") == separator ? in.number(4) : -1;
    if (first > 31) return {first, second, third};
    return {third, first, second, separator};
  }
  in.word(ordinal_endings);
  in.skip();
  const int month = in.word(month_names, true);
  if (month < 0) return {-1};
  in.skip(".,-/");
  // In `4 Mar 15:10:20`, 15 is no year.
  const int last = in.digits_ahead() < 4 && in.after_digits() == ':' ? -1 : in.number(4);
  return first > 31 ? written_date{first, month + 1, last} : written_date{last, month + 1, first};
}

written_date scan_date(scanner& in) {
  if (in.word(day_names, true) >= 0) in.skip(".,");
  const int month = in.word(month_names, true);
  return month >= 0 ? scan_after_month(in, month + 1) : scan_from_number(in);
}

std::optional<duration> scan_time(scanner& in) {
  int hours = in.number(2);
  const bool compact = in.digits_ahead() == 4;
  const int minutes = compact || in.one_of(":") != 0 ? in.number(2) : -1;
  const int seconds = compact || in.one_of(":") != 0 ? in.number(2) : 0;
  double fraction = 0;
  if (in.one_of(".,") != 0) {
    double scale = 0.1;
    for (int digit = in.number(1); digit >= 0; digit = in.number(1)) {
      fraction += digit * scale;
      scale /= 10;
    }
  }
  in.skip();
  if (const int half = in.word(half_days); half >= 0) {
    if (hours < 1 || hours > 12) return std::nullopt;
    hours = hours % 12 + half * 12;
  }
  if (hours < 0 || hours > 23 || minutes < 0 || minutes > 59 || seconds < 0 || seconds > 60) {
    return std::nullopt;
  }
  return std::chrono::seconds{(hours * 60 + minutes) * 60 + seconds} +
         duration{std::llround(fraction * 1000)};
}

bool scan_zone(scanner& in, timestamp& found) {
  in.skip();
  if (const int zone = in.word(zone_names); zone >= 0) {
    found.time -= std::chrono::hours{zone_hours.at(static_cast<std::size_t>(zone))};
    found.has_zone = true;
  }
  if (const char sign = in.one_of("+-"); sign != 0) {
    const int hours = in.number(2);
    in.one_of(":");
    const int minutes = in.digits_ahead() == 0 ? 0 : in.number(2);
    if (hours < 0 || hours > 14 || minutes < 0 || minutes > 59) return false;
    found.time -= std::chrono::minutes{hours * 60 + minutes} * (sign == '+' ? 1 : -1);
    found.has_zone = true;
    // Go repeats the zone by its name.
    in.skip();
    in.word(zone_names);
  }
  return in.done();
}

date::year_month_day calendar_day(written_date written, date_order order) {
  if (written.separator != 0 && order == date_order::day_first) {
    std::swap(written.month, written.day);
  }
  if (written.year < 100) written.year += written.year < 70 ? 2000 : 1900;
  const auto unsigned_of = [](int part) { return static_cast<unsigned>(std::min(part, 99)); };
  return {date::year{written.year}, date::month{unsigned_of(written.month)},
          date::day{unsigned_of(written.day)}};
}

/// `26-03-04` may as well begin with its year.
bool may_begin_with_year(const written_date& written) {
  return written.separator == '-' && written.year <= 31;
}

/// The form of nearly every date in a large file, `2026-03-04T15:30:00`; empty for any other.
std::optional<instant> plain_date(std::string_view text) {
  if (text.size() != 19 || text[4] != '-' || text[7] != '-') return std::nullopt;
  const auto part = [text](std::size_t at, std::size_t digits) {
    unsigned value = 0;
    const char* const end = text.data() + at + digits;
    return std::from_chars(text.data() + at, end, value).ptr == end ? value : 0;
  };
  const date::year_month_day day{date::year{static_cast<int>(part(0, 4))}, date::month{part(5, 2)},
                                 date::day{part(8, 2)}};
  const std::optional<duration> time = plain_clock(text.substr(11));
  if (!day.ok() || day.year() < date::year{1970} || (text[10] != 'T' && text[10] != ' ') || !time ||
      *time >= date::days{1}) {
    return std::nullopt;
  }
  return date::sys_days{day}.time_since_epoch() + *time;
}

}  // namespace

bool looks_like_date(std::string_view text) {
  scanner in{text};
  return scan_date(in).complete();
}

date_order date_evidence(std::string_view text) {
  scanner in{text};
  const written_date written = scan_date(in);
  if (!written.complete() || written.separator == 0 || may_begin_with_year(written)) {
    return date_order::unknown;
  }
  if (written.month > 12 || written.separator == '.') return date_order::day_first;
  return written.day > 12 ? date_order::month_first : date_order::unknown;
}

timestamp parse_date(std::string_view text, date_order order) {
  if (const std::optional<instant> time = plain_date(text)) return {*time};
  const auto wrong = [&] {
    return value_error{in_quotes(text) +
                       " is not a date; write it like 2026-03-04 15:30:00, with "
                       "Z or +02:00 after it for a zone"};
  };
  scanner in{text};
  const written_date written = scan_date(in);
  if (!written.complete()) throw wrong();
  if (order == date_order::unknown && written.separator != 0 &&
      (written.month != written.day || may_begin_with_year(written))) {
    throw ambiguous_value{ambiguous_value::doubt::dates,
                          in_quotes(text) + " could have the day or the month first"};
  }
  const date::year_month_day day = calendar_day(written, order);
  if (!day.ok() || day.year() < date::year{1970}) throw wrong();
  timestamp found{date::sys_days{day}.time_since_epoch()};
  in.skip(",:@_-");
  if (in.one_of("T") == 0) in.word(before_time);
  in.skip();
  if (in.done()) return found;
  const std::optional<duration> time = scan_time(in);
  if (!time || !scan_zone(in, found)) throw wrong();
  found.time += *time;
  return found;
}

}  // namespace allot::runtime
