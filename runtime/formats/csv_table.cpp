#include "formats/csv_table.hpp"

#include <csv.h>
#include <fmt/format.h>

#include <algorithm>
#include <allot/detail/text.hpp>
#include <functional>
#include <utility>

#include "formats/text.hpp"
#include "formats/text_file.hpp"

namespace allot::runtime {
namespace {

constexpr std::size_t absent = std::string::npos;
constexpr std::size_t most_rows = 10'000'000;
constexpr std::size_t most_title_lines = 50;

using record = std::vector<std::string>;

/// Splits text into records with libcsv, a line at a time so that each knows where it began.
class record_reader {
 public:
  record_reader(std::string_view text, char delimiter, std::size_t first_line)
      : rest_{text}, next_line_{first_line} {
    csv_init(&parser_, CSV_REPALL_NL);
    csv_set_delim(&parser_, static_cast<unsigned char>(delimiter));
    csv_set_space_func(&parser_, [](unsigned char letter) { return letter == ' ' ? 1 : 0; });
  }

  record_reader(const record_reader&) = delete;
  record_reader(record_reader&&) = delete;
  record_reader& operator=(const record_reader&) = delete;
  record_reader& operator=(record_reader&&) = delete;
  ~record_reader() { csv_free(&parser_); }

  /// False at the end. A quote that is still open then leaves `complete` false.
  bool next() {
    if (rest_.empty()) return false;
    fields_.clear();
    line_ = next_line_;
    for (complete_ = false; !complete_ && !rest_.empty(); ++next_line_) {
      feed(detail::take_until(rest_, '\n'));
      feed("\n");
    }
    return true;
  }

  [[nodiscard]] const record& fields() const { return fields_; }
  [[nodiscard]] std::size_t line() const { return line_; }
  [[nodiscard]] bool complete() const { return complete_; }

 private:
  void feed(std::string_view text) {
    const auto on_field = [](void* data, std::size_t size, void* self) {
      const std::string_view field{static_cast<const char*>(data), size};
      static_cast<record_reader*>(self)->fields_.emplace_back(trimmed(field));
    };
    const auto on_end = [](int /*letter*/, void* self) {
      static_cast<record_reader*>(self)->complete_ = true;
    };
    csv_set_blk_size(&parser_, std::max<std::size_t>(csv_get_buffer_size(&parser_), 128));
    if (csv_parse(&parser_, text.data(), text.size(), on_field, on_end, this) != text.size()) {
      throw std::bad_alloc{};
    }
  }

  csv_parser parser_{};
  std::string_view rest_;
  record fields_;
  std::size_t line_ = 0;
  std::size_t next_line_;
  bool complete_ = false;
};

/// `Min Runtime` and `min-runtime` both name `min_runtime`.
std::string column_name(std::string_view header) {
  std::string name = lower_case(trimmed(header.substr(header.starts_with('#') ? 1 : 0)));
  std::replace_if(
      name.begin(), name.end(), [](char next) { return next == ' ' || next == '-'; }, '_');
  return name;
}

/// Short names have too many neighbours, such as `notes` and `nodes`, to count as misspelt.
bool is_misspelling(std::string_view name, const csv_column& column) {
  const std::size_t allowed = column.name.size() > 7 ? 2 : 1;
  return (column.required || column.name.size() > 5) &&
         detail::edit_distance(name.substr(0, 64), column.name) <= allowed;
}

struct header_place {
  std::string_view from_here;
  std::size_t line = 0;
  char delimiter = ',';
  std::ptrdiff_t known_columns = 0;
};

/// The early line, and the delimiter, that name the most columns.
header_place find_header(std::string_view text, std::span<const csv_column> columns) {
  header_place best;
  for (std::size_t line = 1, tried = 0; tried < most_title_lines && !text.empty(); ++line) {
    const std::string_view from_here = text;
    const std::string_view candidate = detail::take_until(text, '\n');
    if (candidate.empty()) continue;
    ++tried;
    for (const char delimiter : {',', ';', '\t', '|'}) {
      record_reader reader{candidate, delimiter, line};
      reader.next();
      const auto known =
          std::count_if(columns.begin(), columns.end(), [&](const csv_column& column) {
            return std::any_of(
                reader.fields().begin(), reader.fields().end(),
                [&](const std::string& field) { return column_name(field) == column.name; });
          });
      if (known > best.known_columns) best = {from_here, line, delimiter, known};
    }
  }
  return best;
}

std::string required_names(std::span<const csv_column> columns) {
  std::vector<std::string_view> names;
  for (const csv_column& column : columns) {
    if (column.required) names.push_back(column.name);
  }
  return fmt::format("{}", fmt::join(names, ","));
}

}  // namespace

csv_table::csv_table(const std::filesystem::path& file, std::span<const csv_column> columns,
                     conventions given, std::vector<std::string>& notes, other_columns others)
    : file_{file}, columns_{columns}, style_{given} {
  const std::string text = read_text(file);
  const header_place place = find_header(text, columns);
  if (place.known_columns == 0) {
    throw input_error{file_, 1,
                      "there is no header; begin the file with " + required_names(columns)};
  }
  const std::string_view title =
      std::string_view{text}.substr(0, text.size() - place.from_here.size());
  if (title.find_first_not_of("\n \t,;|\"") != std::string_view::npos) {
    notes.push_back(
        fmt::format("{}:{}: the lines above this header are taken as a title", file_, place.line));
  }
  record_reader reader{place.from_here, place.delimiter, place.line};
  reader.next();
  const record header = reader.fields();
  match_header(header, place.line, notes, others);
  while (reader.next()) {
    const record& fields = reader.fields();
    if (!reader.complete()) {
      throw input_error{file_, reader.line(),
                        "a quote opens here and never closes; close it, and "
                        "write a quote inside a field as \"\""};
    }
    // Files that were joined repeat their header.
    const bool blank = std::all_of(fields.begin(), fields.end(), std::mem_fn(&std::string::empty));
    if (!blank && fields != header) add_row(fields, reader.line());
  }
  settle_style();
}

void csv_table::match_header(const record& header, std::size_t line,
                             std::vector<std::string>& notes, other_columns others) {
  header_width_ = header.size();
  in_file_.assign(columns_.size(), absent);
  std::vector<std::string> unknown;
  for (std::size_t at = 0; at < header.size(); ++at) {
    const std::string name = column_name(header[at]);
    const auto column = std::find_if(columns_.begin(), columns_.end(),
                                     [&](const csv_column& next) { return next.name == name; });
    if (column == columns_.end()) {
      if (name.empty()) continue;
      unknown.push_back(name);
      if (others == other_columns::kept) in_file_.push_back(at);
    } else if (std::exchange(in_file_[static_cast<std::size_t>(column - columns_.begin())], at) !=
               absent) {
      throw input_error{file_, line,
                        "the column " + in_quotes(name) + " is there twice; remove one"};
    }
  }
  for (std::size_t column = 0; column < columns_.size(); ++column) {
    in_row_.push_back(in_file_[column] == absent ? absent : stored_++);
    if (in_file_[column] != absent) continue;
    const std::string_view wanted = columns_[column].name;
    for (const std::string& name : unknown) {
      if (!is_misspelling(name, columns_[column])) continue;
      throw input_error{file_, line,
                        fmt::format("there is no column {}; did you mean {}?", in_quotes(name),
                                    in_quotes(wanted))};
    }
    if (columns_[column].required) {
      throw input_error{file_, line,
                        fmt::format("the column {} is missing; the header needs {}",
                                    in_quotes(wanted), required_names(columns_))};
    }
  }
  if (others == other_columns::kept) other_names_ = std::exchange(unknown, {});
  while (in_row_.size() < in_file_.size()) in_row_.push_back(stored_++);
  for (const std::string& name : unknown) {
    notes.push_back(fmt::format("{}:{}: the column {} is not read", file_, line, in_quotes(name)));
  }
}

void csv_table::add_row(const record& fields, std::size_t line) {
  if (lines_.size() == most_rows) throw input_error{file_, line, "there are over 10 million rows"};
  for (std::size_t at = header_width_; at < fields.size(); ++at) {
    if (fields[at].empty()) continue;
    throw input_error{file_, line,
                      fmt::format("the row has {} fields, and the header {}; put quotes around a "
                                  "field that holds the delimiter",
                                  fields.size(), header_width_)};
  }
  for (const std::size_t at : in_file_) {
    if (at == absent) continue;
    if (at < fields.size()) cells_ += fields[at];
    if (cells_.size() > UINT32_MAX) throw input_error{file_, line, "the file is too large"};
    cell_ends_.push_back(static_cast<std::uint32_t>(cells_.size()));
  }
  lines_.push_back(line);
}

void csv_table::settle_style() {
  for (std::size_t column = 0; column < columns_.size(); ++column) {
    for (std::size_t row = 0; columns_[column].numeric && in_row_[column] != absent && row < rows();
         ++row) {
      const std::string_view text = cell(row, column);
      if (text.find_first_of(".,/-") == std::string_view::npos) continue;
      if (looks_like_date(text)) {
        if (style_.dates == date_order::unknown) style_.dates = date_evidence(text);
      } else if (style_.decimal == decimal_mark::unknown) {
        style_.decimal = decimal_evidence(text);
      }
    }
  }
}

std::string_view csv_table::cell(std::size_t row, std::size_t column) const {
  if (in_row_[column] == absent) return {};
  const std::size_t at = row * stored_ + in_row_[column];
  const std::size_t begin = at == 0 ? 0 : cell_ends_[at - 1];
  return std::string_view{cells_}.substr(begin, cell_ends_[at] - begin);
}

std::string csv_field(std::string_view text) {
  // A spreadsheet would run these as formulas. Its own way to mark text is a leading apostrophe.
  const bool formula = !text.empty() && std::string_view{"=+-@\t\r"}.find(text[0]) != absent;
  std::string plain = formula ? "'" + std::string{text} : std::string{text};
  if (plain.find_first_of(",\"\n\r") == absent) return plain;
  std::string field(plain.size() * 2 + 2, '\0');
  field.resize(csv_write(field.data(), field.size(), plain.data(), plain.size()));
  return field;
}

}  // namespace allot::runtime
