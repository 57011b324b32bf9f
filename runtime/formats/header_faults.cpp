#include <algorithm>
#include <allot/detail/text.hpp>
#include <boost/algorithm/string.hpp>

#include "formats/table_text.hpp"
#include "formats/values.hpp"
#include "text/text.hpp"

namespace allot::runtime {
namespace {

constexpr std::size_t inspected_bytes = 65'536;

std::vector<std::string> pieces_of(std::string_view line, const char* delimiters) {
  std::vector<std::string> pieces;
  boost::split(pieces, trimmed(line.substr(0, inspected_bytes)), boost::is_any_of(delimiters),
               boost::token_compress_on);
  return pieces;
}

/// The line of this number, from 1; empty past the end.
std::string_view line_numbered(std::string_view text, std::size_t number) {
  std::string_view line;
  for (; number > 0; --number) line = detail::take_until(text, '\n');
  return line;
}

/// `04/15/2026 10:00:00;E;12.server;user=...`, or the `Job Id: 12.server` of `qstat -f`.
bool is_pbs_record(std::string_view line) {
  if (line.starts_with("Job Id: ")) return true;
  const std::string_view date = detail::take_until(line, ';');
  const std::string_view type = detail::take_until(line, ';');
  return date.size() >= 19 && date[2] == '/' && looks_like_date(date) &&
         (type.size() == 1 || (type.size() == 4 && is_digits(type))) &&
         line.find(';') != std::string_view::npos && line.find('=') != std::string_view::npos;
}

/// What to tell the user, if the line is of a format that is no table. Else empty.
std::string_view foreign_format(std::string_view line) {
  if (is_pbs_record(line)) {
    return "this is a log of PBS or Torque, which is not read; save each ended job's qtime, start, "
           "end and ngpus as CSV, under the header submit,start,end,gpus";
  }
  if (line.starts_with("%YAML") || line == "jobs:" || line == "meta:") {
    return "this is YAML, which is not read; use CSV, or sacct --json";
  }
  if (line == "{" || line.starts_with("{\"")) {
    return "JSON begins here, which only allot import reads, and only with no text around it";
  }
  return "";
}

/// A header names things, so a line with a date, a list of resources or numbers is none. One number
/// may be a name, beside others that are known.
bool holds_values(std::string_view line, bool has_known_names) {
  const auto is_number = [](const std::string& piece) {
    return piece.find_first_of("0123456789") != std::string::npos &&
           piece.find_first_not_of("0123456789.:- \"") == std::string::npos;
  };
  const auto is_value = [](const std::string& word) {
    return looks_like_date(word) || plain_clock(word) || word.find("cpu=") != std::string::npos ||
           word.find("gpu=") != std::string::npos;
  };
  return std::ranges::any_of(pieces_of(line, ",;\t|\" "), is_value) ||
         std::ranges::count_if(pieces_of(line, ",;\t|"), is_number) > (has_known_names ? 1 : 0);
}

input_error spaces_error(const std::string& file, std::size_t line) {
  return {file, line,
          "spaces divide the columns, and are not read as a delimiter, since a cell may be empty "
          "or hold one; use commas, tabs or |, as sacct -P does"};
}

}  // namespace

void table_text::check_layout() const {
  std::size_t number = 1;
  for (std::string_view rest = whole.substr(0, inspected_bytes); !rest.empty(); ++number) {
    const std::string_view next = detail::take_until(rest, '\n');
    const std::string_view cause = foreign_format(next);
    if (!cause.empty()) throw input_error{file, number, std::string{cause}};
  }
  if (spaced_line > 0) throw spaces_error(file, spaced_line);
}

void table_text::check_header(std::string_view advice) const {
  if (whole.empty() && !names.empty()) return;  // The format itself names the columns.
  check_layout();
  const std::string_view header = line_numbered(whole, line);
  const bool of_values = holds_values(header, known > 0);
  if (names.size() >= 2 && !of_values) return;
  const std::size_t words = pieces_of(header, " ").size();
  if (!of_values && words > 1 && words <= pieces_of(line_numbered(whole, line + 1), " ").size()) {
    throw spaces_error(file, line);
  }
  throw input_error{file, known == 0 ? 1 : line,
                    "there is no header that names the columns; " + std::string{advice}};
}

}  // namespace allot::runtime
