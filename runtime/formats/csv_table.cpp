#include "formats/csv_table.hpp"

#include <csv.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

#include "formats/large_buffer.hpp"
#include "text/text.hpp"

namespace allot::runtime {
namespace {

constexpr std::size_t most_rows = 10'000'000;
constexpr std::size_t most_cells = 250'000'000;

/// A spreadsheet would run these, and its own way to mark text is a leading apostrophe. Text that
/// already looks marked gets one more, so that taking one off always restores it.
bool needs_apostrophe(std::string_view text) {
  const std::size_t first = text.find_first_not_of("' ");
  return first != std::string_view::npos &&
         std::string_view{"=+-@\t\r"}.find(text[first]) != std::string_view::npos;
}

/// Most cells are whole numbers, clock times, dates with the year first, or no numbers at all.
bool may_be_evidence(std::string_view text) {
  if (text.empty() || text[0] > '9' || (text.size() > 4 && text[4] == '-')) return false;
  return std::ranges::any_of(text, [](char next) { return next >= ',' && next <= '/'; });
}

/// Like `1.500`, once it is known to prove nothing.
bool may_group_thousands(std::string_view text) {
  return text.find('.') != std::string_view::npos &&
         text.find_first_not_of("0123456789.") == std::string_view::npos;
}

/// The first cell that is filled, if it is a word such as `Total`; else empty.
std::string_view sum_label(const record& fields) {
  for (const std::string_view field : fields) {
    const std::string_view text = trimmed(field);
    if (text.empty()) continue;
    const bool may_be = text.size() < 16 && text.find_first_of("TtSsGg") == 0;
    return may_be && is_among(column_key(text), "total totals grandtotal subtotal sum") ? text : "";
  }
  return "";
}

}  // namespace

csv_table::csv_table(const table_text& text, std::vector<csv_column> columns, conventions given)
    : file_{text.file},
      columns_{std::move(columns)},
      style_{given},
      commas_{text.form.delimiter == ","} {
  for (const csv_column& next : columns_) {
    in_row_.push_back(next.position == no_column ? no_column : stored_++);
  }
  // Only the pages that are written take memory, and nothing is copied as the table grows.
  reserve_large(cells_, text.body.size());
  reserve_large(cell_ends_, std::min(most_cells, text.body.size() / 8));
}

void csv_table::add_row(const record& fields, std::size_t line) {
  if (rows() == most_rows) throw input_error{file_, line, "there are over 10 million rows"};
  for (std::size_t which = 0; which < columns_.size(); ++which) {
    const csv_column& next = columns_[which];
    if (next.position == no_column) continue;
    std::string_view text = next.position < fields.size() ? trimmed(fields[next.position]) : "";
    if (text.starts_with('\'') && needs_apostrophe(text)) text.remove_prefix(1);
    if (next.numeric && may_be_evidence(text)) learn_from(text, which);
    cells_.insert(cells_.end(), text.begin(), text.end());
    cell_ends_.push_back(static_cast<std::uint32_t>(cells_.size()));
  }
  if (cells_.size() > UINT32_MAX || cell_ends_.size() > most_cells) {
    throw input_error{file_, line, "the table has over 250 million cells, or 4 GiB of text"};
  }
  if (const std::string_view label = sum_label(fields); !label.empty()) {
    sum_labels_.emplace(rows(), label);
  }
  lines_.push_back(line);
}

void csv_table::add_rows(const table_text& text) {
  for (record_reader reader = text.rows(); text.next_row(reader);) {
    text.check_width(reader);
    add_row(reader.fields(), reader.line());
  }
}

void csv_table::note_sums(std::size_t row, std::vector<std::string>& notes) const {
  if (!may_hold_sums(row)) return;
  notes.push_back(
      fmt::format("{}:{}: the row {} is read like any other; if it holds sums, remove it", file_,
                  line(row), in_quotes(sum_labels_.at(row))));
}

void csv_table::learn_from(std::string_view text, std::size_t which) {
  if (looks_like_date(text)) {
    if (style_.dates == date_order::unknown) style_.dates = date_evidence(text);
  } else if (style_.decimal == decimal_mark::unknown) {
    style_.decimal = decimal_evidence(text);
    if (!doubtful_ && may_group_thousands(text)) doubtful_ = {rows(), which};
  }
}

void csv_table::check_style() const {
  if (!doubtful_) return;
  const auto [row, which] = *doubtful_;
  try {
    check_decimal(cell(row, which));
  } catch (const value_error& wrong) {
    throw error(row, which, wrong);
  }
}

void csv_table::check_decimal(std::string_view text) const {
  // Where the comma is the decimal mark, it divides no fields.
  if (commas_ || style_.decimal != decimal_mark::unknown) return;
  if (!may_group_thousands(text) || decimal_evidence(text) != decimal_mark::unknown) return;
  throw ambiguous_value{ambiguous_value::doubt::decimal,
                        in_quotes(text) + " could have a decimal point or a thousands separator"};
}

input_error csv_table::error(std::size_t row, const std::string& message) const {
  if (!may_hold_sums(row)) return {file_, line(row), message};
  return {file_, line(row),
          fmt::format("the row {} seems to hold sums; remove it ({})",
                      in_quotes(sum_labels_.at(row)), message.substr(0, message.find("; ")))};
}

input_error csv_table::error(std::size_t row, std::size_t which, const value_error& wrong) const {
  const auto* ambiguous = dynamic_cast<const ambiguous_value*>(&wrong);
  return error(row, fmt::format("{}: {}{}", columns_[which].name, wrong.what(),
                                ambiguous != nullptr ? "; " + ambiguous->remedy(style_) : ""));
}

std::string csv_field(std::string_view text) {
  std::string plain = needs_apostrophe(text) ? "'" + std::string{text} : std::string{text};
  // A spreadsheet may also divide a line at a semicolon or a tab.
  const auto divides = [](char next) {
    return next == ',' || next == ';' || next == '"' || (next >= '\t' && next <= '\r');
  };
  if (std::ranges::none_of(plain, divides)) return plain;
  std::string field(plain.size() * 2 + 2, '\0');
  field.resize(csv_write(field.data(), field.size(), plain.data(), plain.size()));
  return field;
}

std::string csv_seconds(duration time) {
  if (time == never) return "";
  const auto [whole, rest] = std::div(time.count(), std::int64_t{1000});
  return rest == 0 ? std::to_string(whole) : fmt::format("{}.{:03}", whole, rest);
}

}  // namespace allot::runtime
