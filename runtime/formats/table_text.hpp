#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/records.hpp"

namespace allot::runtime {

/// The position of a column that is not there.
inline constexpr std::size_t no_column = std::string::npos;

/// A table within a file's text, which must outlive it.
struct table_text {
  std::string file{};
  dialect form{};
  /// The header's names as written, and its line. There are none if no line could be a header.
  std::vector<std::string> names{};
  std::size_t line = 1;
  /// How many of them the reader knows.
  std::size_t known = 0;
  /// Whether there is text above the header.
  bool has_title = false;
  /// All that follows the header's line.
  std::string_view body{};
  /// The whole text, and an early line with names that the reader knows between spaces, or 0.
  std::string_view whole{};
  std::size_t spaced_line = 0;

  /// The first column whose `column_key` is `key`, or `no_column`.
  [[nodiscard]] std::size_t find(std::string_view key) const;
  /// How many of these keys, with spaces between, have a column.
  [[nodiscard]] std::ptrdiff_t count_of(std::string_view keys) const;

  [[nodiscard]] record_reader rows() const { return {file, body, form, line + 1}; }

  /// Moves on, past empty rows, rules, comments and repeats of the header. False at the end.
  bool next_row(record_reader& reader) const;

  /// Throws `input_error` if the row has values beyond the header's last column.
  void check_width(const record_reader& reader) const;

  /// For a reader that lacks a column. Throws `input_error` if the cause is that the text is in
  /// another format, such as a log of PBS, or has spaces between its columns.
  void check_layout() const;

  /// The same, and also if there is no header. `advice` says how to get one.
  void check_header(std::string_view advice) const;

  /// Adds a note if lines above the header were passed over.
  void note_title(std::vector<std::string>& notes) const;

  [[nodiscard]] input_error error(const std::string& message) const {
    return {file, line, message};
  }
};

/// A name without case, spaces and punctuation: `Job ID` and `job_id` both give `jobid`.
[[nodiscard]] std::string column_key(std::string_view name);

/// Takes as the header the early line, and the dialect, with the most names that `knows` accepts,
/// and then with the most words. Throws `input_error` if it has over 10,000 columns.
[[nodiscard]] table_text find_table(std::string_view text, const std::string& file,
                                    const std::function<bool(std::string_view name)>& knows);

}  // namespace allot::runtime
