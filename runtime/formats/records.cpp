#include "formats/records.hpp"

#include <csv.h>

#include <algorithm>
#include <allot/detail/text.hpp>

namespace allot::runtime {
namespace {

constexpr std::size_t longest_record = std::size_t{16} << 20U;

bool continues_character(char byte) { return (byte & 0xC0) == 0x80; }

/// Where the columns begin in a line that was padded by characters, or in another encoding.
std::vector<std::size_t> starts_by_character(std::string_view line,
                                             std::vector<std::size_t> starts) {
  std::size_t at = 0;
  std::size_t characters = 0;
  for (std::size_t& start : starts) {
    for (; characters < start; ++characters) {
      ++at;
      while (at < line.size() && continues_character(line[at])) ++at;
    }
    start = at;
  }
  return starts;
}

bool has_gaps_before(std::string_view line, const std::vector<std::size_t>& starts) {
  return std::ranges::all_of(
      starts, [line](std::size_t start) { return start > line.size() || line[start - 1] == ' '; });
}

void free_parser(csv_parser* parser) {
  csv_free(parser);
  delete parser;
}

}  // namespace

record_reader::record_reader(std::string file, std::string_view text, dialect form,
                             std::size_t first_line)
    : file_{std::move(file)},
      rest_{text},
      form_{std::move(form)},
      next_line_{first_line},
      parser_{new csv_parser{}, free_parser} {
  csv_init(parser_.get(), CSV_REPALL_NL);
  csv_set_delim(parser_.get(), static_cast<unsigned char>(form_.delimiter[0]));
  csv_set_space_func(parser_.get(), [](unsigned char letter) { return letter == ' ' ? 1 : 0; });
}

bool record_reader::next() {
  if (rest_.empty()) return false;
  fields_.clear();
  ends_.clear();
  line_ = next_line_;
  std::string_view line = take_line();
  // Files that were joined keep their byte-order marks.
  if (line.starts_with("\xEF\xBB\xBF")) line.remove_prefix(3);
  if (!form_.column_starts.empty()) {
    split_fixed(line);
  } else if (form_.quoted && line.find('"') != std::string_view::npos) {
    split_quoted(line);
  } else {
    split_plain(line);
  }
  return true;
}

bool record_reader::extend(std::size_t most_fields) {
  if (rest_.empty() || !ends_.empty() || !form_.column_starts.empty()) return false;
  const std::string_view unread = rest_;
  const std::size_t before = fields_.size();
  split_plain(take_line());
  if (fields_.size() - 1 > most_fields) {
    fields_.resize(before);
    rest_ = unread;
    --next_line_;
    return false;
  }
  fields_[before - 1] = joined(fields_[before - 1], fields_[before]);
  fields_.erase(fields_.begin() + static_cast<std::ptrdiff_t>(before));
  return true;
}

void record_reader::unwrap() {
  if (ends_.size() != 1 || fields_.size() != 1) return;
  const std::string_view whole = fields_[0];
  if (whole.find_first_of("\"\n") != std::string_view::npos) return;
  fields_.clear();
  split_plain(whole);
}

std::string_view record_reader::take_line() {
  const std::string_view line = detail::take_until(rest_, '\n');
  if (line.size() > longest_record) throw input_error{file_, next_line_, "the line is over 16 MiB"};
  ++next_line_;
  return line;
}

void record_reader::split_plain(std::string_view line) {
  const std::string_view delimiter = form_.delimiter;
  for (;;) {
    const std::size_t end = delimiter.size() == 1 ? line.find(delimiter[0]) : line.find(delimiter);
    fields_.push_back(line.substr(0, end));
    if (end == std::string_view::npos) return;
    line.remove_prefix(end + delimiter.size());
  }
}

void record_reader::split_fixed(std::string_view line) {
  std::vector<std::size_t> shifted;
  if (!has_gaps_before(line, form_.column_starts)) {
    shifted = starts_by_character(line, form_.column_starts);
    if (!has_gaps_before(line, shifted)) shifted.clear();
  }
  // A value that is wider than its column pushes the later ones to the right.
  std::size_t pushed = 0;
  std::size_t begin = 0;
  for (const std::size_t start : shifted.empty() ? form_.column_starts : shifted) {
    const std::size_t due = std::min(start - 1 + pushed, line.size());
    const std::size_t end = std::min(line.find(' ', due), line.size());
    fields_.push_back(line.substr(begin, end - begin));
    pushed += end - due;
    begin = std::min(end + 1, line.size());
  }
  fields_.push_back(line.substr(begin));
}

void record_reader::split_quoted(std::string_view line) {
  const auto on_field = [](void* data, std::size_t size, void* reader) {
    record_reader& self = *static_cast<record_reader*>(reader);
    self.unquoted_ += std::string_view{static_cast<const char*>(data), size};
    self.ends_.push_back(self.unquoted_.size());
    self.unquoted_ += self.form_.delimiter[0];
  };
  const auto on_end = [](int /*letter*/, void* reader) {
    static_cast<record_reader*>(reader)->complete_ = true;
  };
  unquoted_.clear();
  complete_ = false;
  for (std::size_t fed = 0;; line = take_line()) {
    csv_parser* parser = parser_.get();
    for (const std::string_view text : {line, std::string_view{"\n"}}) {
      csv_set_blk_size(parser, std::max(csv_get_buffer_size(parser), text.size() + 128));
      if (csv_parse(parser, text.data(), text.size(), on_field, on_end, this) != text.size()) {
        throw std::bad_alloc{};
      }
      fed += text.size();
    }
    if (complete_) break;
    if (rest_.empty() || fed > longest_record) {
      throw error(
          "a quote opens here and never closes; close it, and write a quote inside a field as "
          "\"\"");
    }
  }
  std::size_t begin = 0;
  for (const std::size_t end : ends_) {
    fields_.push_back(std::string_view{unquoted_}.substr(begin, end - begin));
    begin = end + 1;
  }
}

}  // namespace allot::runtime
