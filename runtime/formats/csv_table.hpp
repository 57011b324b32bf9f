#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "formats/table_text.hpp"
#include "formats/text_file.hpp"
#include "formats/values.hpp"

namespace allot::runtime {

/// A column that a reader asks for.
struct csv_column {
  /// What messages call it.
  std::string name{};
  bool required = false;
  /// Its values are evidence for the file's decimal mark and date order.
  bool numeric = false;
  /// It is also one of the file's other columns, under the file's name for it, and so no header is
  /// refused on its account.
  bool also_other = false;
  /// Among a row's fields, once the header is known.
  std::size_t position = no_column;
};

/// The cells of some columns of a file, which are numbered in the order given.
class csv_table {
 public:
  csv_table(const table_text& text, std::vector<csv_column> columns, conventions given);

  /// Its values settle the conventions that were not given. A short row ends in empty cells.
  /// Throws `input_error` beyond the limits.
  void add_row(const record& fields, std::size_t line);

  /// All the rows of a CSV file.
  void add_rows(const table_text& text);

  /// Whether the row begins with a word such as `Total`. An error in it then says so.
  [[nodiscard]] bool may_hold_sums(std::size_t row) const { return sum_labels_.contains(row); }

  /// Adds a note if it does, for a reader that takes the row as it stands.
  void note_sums(std::size_t row, std::vector<std::string>& notes) const;

  /// After the last row, throws `input_error` if nothing has told what `1.500` means.
  void check_style() const;

  /// Throws `ambiguous_value` for such a number, from a column that is not `numeric`.
  void check_decimal(std::string_view text) const;

  [[nodiscard]] const std::string& file() const { return file_; }
  [[nodiscard]] const std::vector<csv_column>& columns() const { return columns_; }
  [[nodiscard]] bool has(std::size_t which) const { return in_row_[which] != no_column; }
  [[nodiscard]] std::size_t rows() const { return lines_.size(); }
  [[nodiscard]] std::size_t line(std::size_t row) const { return lines_[row]; }
  [[nodiscard]] const conventions& style() const { return style_; }

  /// Empty if the file lacks the column. It stays valid when the table is moved.
  [[nodiscard]] std::string_view cell(std::size_t row, std::size_t which) const {
    if (!has(which)) return {};
    const std::size_t at = row * stored_ + in_row_[which];
    return {cells_.data() + cell_ends_[at], cell_ends_[at + 1] - cell_ends_[at]};
  }

  /// `parse` of a cell, or nothing if it is empty and not required.
  template <class Parse>
  [[nodiscard]] auto read(std::size_t row, std::size_t which, Parse parse) const
      -> std::optional<decltype(parse(std::string_view{}))> {
    const std::string_view text = cell(row, which);
    if (text.empty() && !columns_[which].required) return std::nullopt;
    try {
      if (text.empty()) throw value_error{"it is empty; fill it in, or remove the row"};
      return parse(text);
    } catch (const value_error& wrong) {
      throw error(row, which, wrong);
    }
  }

  [[nodiscard]] input_error error(std::size_t row, const std::string& message) const;
  [[nodiscard]] input_error error(std::size_t row, std::size_t which,
                                  const value_error& wrong) const;

 private:
  void learn_from(std::string_view text, std::size_t which);

  std::string file_;
  std::vector<csv_column> columns_;
  conventions style_;
  bool commas_;
  /// The row and the column of the first number such as `1.500`.
  std::optional<std::pair<std::size_t, std::size_t>> doubtful_;
  /// For each column, its position in a stored row.
  std::vector<std::size_t> in_row_;
  std::size_t stored_ = 0;
  std::vector<char> cells_;
  std::vector<std::uint32_t> cell_ends_{0};
  std::vector<std::size_t> lines_;
  std::map<std::size_t, std::string> sum_labels_;
};

/// What becomes of the columns that a reader does not know.
enum class other_columns { noted, kept };

/// A CSV file as people save it: any delimiter, a title above the header, empty rows, and headers
/// in any case and order. Other columns that are kept follow those asked for. Adds to `notes` a
/// line for each thing that it passes over. Throws `input_error`.
[[nodiscard]] csv_table read_csv(const input_file& file, std::span<const csv_column> columns,
                                 conventions given, std::vector<std::string>& notes,
                                 other_columns others = other_columns::noted);

/// `text` as one CSV field that a spreadsheet shows as text, and that a table reads back the same.
[[nodiscard]] std::string csv_field(std::string_view text);

/// A time as a field: in seconds, to the millisecond, and empty for `never`.
[[nodiscard]] std::string csv_seconds(duration time);

}  // namespace allot::runtime
