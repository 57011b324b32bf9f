#include <fmt/core.h>

#include <algorithm>
#include <allot/detail/text.hpp>
#include <utility>

#include "formats/csv_table.hpp"
#include "formats/text_file.hpp"
#include "text/text.hpp"

namespace allot::runtime {
namespace {

/// `Min Runtime` and `min-runtime` both name `min_runtime`.
std::string column_name(std::string_view header) {
  std::string name = lower_case(trimmed(header.substr(header.starts_with('#') ? 1 : 0)));
  std::ranges::replace_if(
      name, [](char next) { return next == ' ' || next == '-'; }, '_');
  return name;
}

std::size_t column_named(std::string_view header, std::span<const csv_column> columns) {
  const std::string key = column_key(header);
  for (std::size_t at = 0; at < columns.size(); ++at) {
    if (!columns[at].also_other && column_key(columns[at].name) == key) return at;
  }
  return no_column;
}

/// Short names have too many neighbours, such as `notes` and `nodes`, to count as misspelt.
bool is_misspelling(std::string_view name, const csv_column& column) {
  const std::size_t allowed = column.name.size() > 7 ? 2 : 1;
  return (column.required || column.name.size() > 5) &&
         detail::edit_distance(name.substr(0, 64), column.name) <= allowed;
}

/// The position of the column so named, or else of the first that spells the name another way.
std::size_t position_among(std::span<const csv_column> others, std::string_view name) {
  std::size_t found = no_column;
  for (const csv_column& other : others) {
    if (other.name == name) return other.position;
    if (found == no_column && column_key(other.name) == column_key(name)) found = other.position;
  }
  return found;
}

std::string required_names(std::span<const csv_column> columns) {
  std::string names;
  for (const csv_column& column : columns) {
    if (column.required) names.append(names.empty() ? "" : ",").append(column.name);
  }
  return names;
}

/// The columns asked for, and then the header's others.
std::vector<csv_column> match_header(const table_text& text, std::span<const csv_column> columns) {
  std::vector<csv_column> matched{columns.begin(), columns.end()};
  for (std::size_t at = 0; at < text.names.size(); ++at) {
    const std::string name = column_name(text.names[at]);
    if (const std::size_t which = column_named(name, columns); which == no_column) {
      if (!name.empty()) matched.push_back({.name = name, .position = at});
    } else if (std::exchange(matched[which].position, at) != no_column) {
      throw text.error("the column " + in_quotes(name) + " is there twice; remove one");
    }
  }
  const auto others = std::span{matched}.subspan(columns.size());
  for (csv_column& wanted : std::span{matched}.first(columns.size())) {
    if (wanted.also_other) wanted.position = position_among(others, wanted.name);
    if (wanted.also_other || wanted.position != no_column) continue;
    for (const csv_column& other : others) {
      if (!is_misspelling(other.name, wanted)) continue;
      throw text.error(fmt::format("there is no column {}; did you mean {}?", in_quotes(other.name),
                                   in_quotes(wanted.name)));
    }
    if (wanted.required) {
      throw text.error(
          fmt::format("the column {} is missing; the header needs {}, and allot import converts "
                      "other files",
                      in_quotes(wanted.name), required_names(columns)));
    }
  }
  return matched;
}

}  // namespace

csv_table read_csv(const input_file& file, std::span<const csv_column> columns, conventions given,
                   std::vector<std::string>& notes, other_columns others) {
  const std::string whole = read_text(file);
  const table_text text = find_table(whole, file.path, [&](std::string_view name) {
    return column_named(name, columns) != no_column;
  });
  if (text.known == 0) {
    text.check_layout();
    throw input_error{file.path, 1,
                      "there is no header; begin the file with " + required_names(columns) +
                          ", or convert it with allot import"};
  }
  text.note_title(notes);
  std::vector<csv_column> matched = match_header(text, columns);
  if (others == other_columns::noted) {
    const auto asked = std::span{matched}.first(columns.size());
    for (const csv_column& other : std::span{matched}.subspan(columns.size())) {
      if (std::ranges::count(asked, other.position, &csv_column::position) > 0) continue;
      notes.push_back(fmt::format("{}:{}: the column {} is not read", text.file, text.line,
                                  in_quotes(other.name)));
    }
    matched.resize(columns.size());
  }
  csv_table table{text, std::move(matched), given};
  table.add_rows(text);
  for (std::size_t row = 0; row < table.rows(); ++row) table.note_sums(row, notes);
  table.check_style();
  return table;
}

}  // namespace allot::runtime
