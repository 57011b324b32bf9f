#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "text/input_error.hpp"

struct csv_parser;

namespace allot::runtime {

/// How the lines of a table divide into fields.
struct dialect {
  std::string delimiter = ",";
  /// Whether quotes enclose a field, as in CSV. That takes a delimiter of one character.
  bool quoted = true;
  /// In a table of fixed width, where each column but the first begins.
  std::vector<std::size_t> column_starts{};
};

/// The fields of one record, with their spaces. They lie in one text, a delimiter apart.
using record = std::vector<std::string_view>;

/// Divides text into records, and knows the line on which each begins.
class record_reader {
 public:
  record_reader(std::string file, std::string_view text, dialect form, std::size_t first_line);

  /// False at the end. Throws `input_error` for a quote that never closes, or an endless line.
  bool next();

  /// Takes the next line as the rest of the last field, for text that has line ends and no quotes.
  /// False, and nothing changes, if the record would then have over `most_fields`.
  bool extend(std::size_t most_fields);

  /// Divides a record that stands in quotes as a whole, as a spreadsheet saves a line that it held
  /// in one cell. Any other stays as it is.
  void unwrap();

  /// Valid until the next record.
  [[nodiscard]] const record& fields() const { return fields_; }
  [[nodiscard]] std::size_t line() const { return line_; }
  [[nodiscard]] input_error error(const std::string& message) const {
    return {file_, line_, message};
  }

 private:
  std::string_view take_line();
  void split_plain(std::string_view line);
  void split_fixed(std::string_view line);
  void split_quoted(std::string_view line);

  std::string file_;
  std::string_view rest_;
  dialect form_;
  record fields_;
  std::size_t line_ = 0;
  std::size_t next_line_;

  std::unique_ptr<csv_parser, void (*)(csv_parser*)> parser_;
  /// The fields of a record that has quotes, and where each ends.
  std::string unquoted_;
  std::vector<std::size_t> ends_;
  bool complete_ = false;
};

/// From the beginning of `first` to the end of `last`, a later field of the same record.
[[nodiscard]] inline std::string_view joined(std::string_view first, std::string_view last) {
  return {first.data(), static_cast<std::size_t>(last.data() - first.data()) + last.size()};
}

}  // namespace allot::runtime
