#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "formats/dates.hpp"
#include "formats/input_error.hpp"
#include "formats/values.hpp"

namespace allot::runtime {

/// Settles what a file may leave ambiguous.
struct conventions {
  decimal_mark decimal = decimal_mark::unknown;
  date_order dates = date_order::unknown;
};

struct csv_column {
  std::string_view name;
  bool required = false;
  /// Its values are evidence for the file's decimal mark and date order.
  bool numeric = false;
};

/// What becomes of the columns that a reader does not know.
enum class other_columns { noted, kept };

/// A CSV file as people save it: any of four delimiters, a title above the header, empty rows, and
/// headers in any case and order. Columns are named by their position in the list given.
class csv_table {
 public:
  /// Throws `input_error`. Adds to `notes` a line for each thing that it passes over.
  csv_table(const std::filesystem::path& file, std::span<const csv_column> columns,
            conventions given, std::vector<std::string>& notes,
            other_columns others = other_columns::noted);

  [[nodiscard]] std::size_t rows() const { return lines_.size(); }
  [[nodiscard]] std::size_t line(std::size_t row) const { return lines_[row]; }
  [[nodiscard]] const conventions& style() const { return style_; }

  /// The other columns that were kept. They are numbered on from the last of the list given.
  [[nodiscard]] const std::vector<std::string>& other_names() const { return other_names_; }

  /// Empty if the file lacks the column.
  [[nodiscard]] std::string_view cell(std::size_t row, std::size_t column) const;

  /// `parse` of a cell, or nothing if it is empty and not required.
  template <class Parse>
  [[nodiscard]] auto read(std::size_t row, std::size_t column, Parse parse) const
      -> std::optional<decltype(parse(std::string_view{}))> {
    const std::string_view text = cell(row, column);
    if (text.empty() && !columns_[column].required) return std::nullopt;
    try {
      if (text.empty()) throw value_error{"it is empty; fill it in, or remove the row"};
      return parse(text);
    } catch (const value_error& wrong) {
      throw error(row, std::string{columns_[column].name} + ": " + wrong.what());
    }
  }

  [[nodiscard]] input_error error(std::size_t row, const std::string& message) const {
    return {file_, lines_[row], message};
  }

 private:
  void match_header(const std::vector<std::string>& header, std::size_t line,
                    std::vector<std::string>& notes, other_columns others);
  void add_row(const std::vector<std::string>& fields, std::size_t line);
  void settle_style();

  std::string file_;
  std::span<const csv_column> columns_;
  std::vector<std::string> other_names_;
  conventions style_;
  std::size_t header_width_ = 0;
  /// For each column, its position in the file and in a stored row; `npos` if it is absent.
  std::vector<std::size_t> in_file_;
  std::vector<std::size_t> in_row_;
  std::size_t stored_ = 0;
  std::string cells_;
  std::vector<std::uint32_t> cell_ends_;
  std::vector<std::size_t> lines_;
};

/// `text` as one CSV field, quoted if need be.
[[nodiscard]] std::string csv_field(std::string_view text);

}  // namespace allot::runtime
