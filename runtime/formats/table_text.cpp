#include "formats/table_text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <allot/detail/text.hpp>
#include <optional>
#include <set>

#include "text/text.hpp"

namespace allot::runtime {
namespace {

constexpr std::size_t most_title_lines = 50;
constexpr std::size_t most_columns = 10'000;

bool is_ascii_word(char next) { return is_ascii_letter(next) || is_ascii_digit(next); }

/// Dashes under each name of a header give the widths of its columns.
std::optional<dialect> fixed_width(std::string_view rule) {
  if (rule.find_first_not_of("- \t") != std::string_view::npos) return std::nullopt;
  dialect form{.delimiter = " ", .quoted = false};
  for (std::size_t at = rule.find(" -", rule.find('-')); at != std::string_view::npos;
       at = rule.find(" -", at + 1)) {
    form.column_starts.push_back(at + 1);
  }
  if (form.column_starts.empty()) return std::nullopt;
  return form;
}

/// Whatever parts the first two names, such as the `|#` or `^` of a `--delimiter`.
std::optional<dialect> own_delimiter(std::string_view line) {
  const auto in_name = [](char next) { return is_ascii_word(next) || next == '_' || next == ' '; };
  const auto* const begin = std::ranges::find_if_not(line, in_name);
  const std::string delimiter{begin, std::find_if(begin, line.end(), in_name)};
  const bool usual = delimiter.find_first_not_of(",;\t|") == std::string::npos;
  if (usual || delimiter.size() > 8 || delimiter.find('"') != std::string::npos) return {};
  return dialect{.delimiter = delimiter, .quoted = false};
}

std::vector<dialect> possible_dialects(std::string_view line, std::string_view next_line) {
  std::vector<dialect> all;
  if (const auto fixed = fixed_width(next_line)) all.push_back(*fixed);
  if (const auto own = own_delimiter(line)) all.push_back(*own);
  for (const char* delimiter : {",", ";", "\t", "|"}) all.push_back({.delimiter = delimiter});
  return all;
}

std::vector<std::string> names_on(std::string_view line, const dialect& form) {
  std::vector<std::string> names;
  try {
    record_reader reader{"", line, form, 1};
    reader.next();
    for (const std::string_view field : reader.fields()) {
      if (names.size() <= most_columns) names.emplace_back(trimmed(field));
    }
  } catch (const input_error&) {
    // A title may hold a lone quote.
  }
  return names;
}

/// A title has words too, but no row of as many below it.
std::size_t known_between_spaces(std::string_view line, std::string_view next_line,
                                 const std::function<bool(std::string_view)>& knows) {
  const auto words_on = [](std::string_view text) {
    std::vector<std::string> words = names_on(text, {.delimiter = " ", .quoted = false});
    std::erase(words, "");
    return words;
  };
  const std::vector<std::string> words = words_on(line);
  if (words_on(next_line).size() * 2 <= words.size()) return 0;
  return static_cast<std::size_t>(std::ranges::count_if(words, knows));
}

bool is_word(const std::string& name) { return !name.empty() && is_ascii_letter(name[0]); }

bool is_filler(std::string_view field) {
  return trimmed(field).find_first_not_of("-=+:") == std::string_view::npos;
}

}  // namespace

std::size_t table_text::find(std::string_view key) const {
  for (std::size_t at = 0; at < names.size(); ++at) {
    if (column_key(names[at]) == key) return at;
  }
  return no_column;
}

std::ptrdiff_t table_text::count_of(std::string_view keys) const {
  return std::ranges::count_if(words_of(keys), [this](auto key) { return find(key) != no_column; });
}

bool table_text::next_row(record_reader& reader) const {
  const auto same = [](std::string_view field, std::string_view name) {
    return trimmed(field) == name;
  };
  while (reader.next()) {
    const record& fields = reader.fields();
    if (fields.size() == 1 && names.size() > 1 && fields[0].starts_with('#')) continue;
    reader.unwrap();
    if (!std::ranges::all_of(fields, is_filler) &&
        !std::equal(fields.begin(), fields.end(), names.begin(), names.end(), same)) {
      return true;
    }
  }
  return false;
}

void table_text::check_width(const record_reader& reader) const {
  const record& fields = reader.fields();
  for (std::size_t at = names.size(); at < fields.size(); ++at) {
    if (trimmed(fields[at]).empty()) continue;
    throw reader.error(
        fmt::format("the row has {} fields, and the header {}; put quotes around a field that "
                    "holds the delimiter",
                    fields.size(), names.size()));
  }
}

void table_text::note_title(std::vector<std::string>& notes) const {
  if (!has_title) return;
  notes.push_back(
      fmt::format("{}:{}: the lines above this header are taken as a title", file, line));
}

std::string column_key(std::string_view name) {
  std::string key = lower_case(trimmed(name));
  std::erase_if(key, [](char next) { return (next & 0x80) == 0 && !is_ascii_word(next); });
  return key;
}

table_text find_table(std::string_view text, const std::string& file,
                      const std::function<bool(std::string_view name)>& knows) {
  const std::string_view whole = text;
  table_text best{.file = file};
  std::size_t spaced_line = 0;
  std::size_t spaced_known = 1;
  std::ptrdiff_t most_words = 0;
  for (std::size_t line = 1, tried = 0; tried < most_title_lines && !text.empty(); ++line) {
    const std::string_view candidate = detail::take_until(text, '\n');
    if (candidate.find_first_not_of(" \t,;|\"") == std::string_view::npos) continue;
    const std::string_view next_line = text.substr(0, text.find('\n'));
    for (const dialect& form : possible_dialects(candidate, next_line)) {
      const std::vector<std::string> names = names_on(candidate, form);
      std::set<std::string_view> known;
      std::ranges::copy_if(names, std::inserter(known, known.end()), knows);
      const std::ptrdiff_t words = std::ranges::count_if(names, is_word);
      // Any title has some punctuation, so an unusual delimiter must earn its place.
      if (!form.quoted && form.column_starts.empty() && known.size() < 2) continue;
      if (std::pair{known.size(), words} <= std::pair{best.known, most_words}) continue;
      best = {file, form, names, line, known.size(), tried > 0, text};
      most_words = words;
    }
    if (const std::size_t known = known_between_spaces(candidate, next_line, knows);
        known > spaced_known) {
      spaced_known = known;
      spaced_line = line;
    }
    ++tried;
  }
  best.whole = whole;
  if (spaced_known > best.known) best.spaced_line = spaced_line;
  if (best.names.size() > most_columns) throw best.error("there are over 10,000 columns");
  return best;
}

}  // namespace allot::runtime
