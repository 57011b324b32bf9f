#include "import/sacct_layout.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <allot/detail/text.hpp>

#include "formats/text.hpp"

namespace allot::runtime {
namespace {

bool is_among(std::string_view key, std::string_view keys) {
  while (!keys.empty()) {
    if (detail::take_until(keys, ' ') == key) return true;
  }
  return false;
}

/// The `cpu=` of `cpu=8`; empty for other text.
std::string_view resource_key(std::string_view item) {
  const std::size_t equals = item.find('=');
  const bool named = equals != std::string_view::npos && item[0] >= 'a' && item[0] <= 'z';
  return named ? item.substr(0, equals + 1) : "";
}

/// Joins what commas divided inside `node[1,3]` and `cpu=8,mem=1G`. A resource that comes up again
/// begins the next list.
record rejoin_lists(const record& pieces) {
  record fields;
  record keys;
  bool in_brackets = false;
  for (const std::string_view piece : pieces) {
    const std::string_view key = resource_key(piece);
    const bool in_list = !key.empty() && !keys.empty() && keys.size() < 100 &&
                         std::count(keys.begin(), keys.end(), key) == 0;
    if (in_list || in_brackets) {
      fields.back() = joined(fields.back(), piece);
    } else {
      fields.push_back(piece);
      keys.clear();
    }
    if (!key.empty()) keys.push_back(key);
    const std::size_t bracket = piece.find_last_of("[]");
    if (bracket != std::string_view::npos) in_brackets = piece[bracket] == '[';
  }
  return fields;
}

}  // namespace

sacct_layout::sacct_layout(const table_text& text, const column_map& map)
    : gpus_at_{map[trace_role::gpus].position},
      commas_{text.form.delimiter == ","},
      quoted_{text.form.quoted} {
  for (const std::string& name : text.names) {
    columns_.push_back(content_of(column_key(name)));
    if (!name.empty()) named_ = columns_.size();
  }
  for (std::size_t role = 0; role < trace_roles.size(); ++role) {
    if (map.has(role)) read_.push_back(map[role].position);
  }
}

sacct_layout::content sacct_layout::content_of(const std::string& key) {
  if (is_among(key,
               "jobname submitline comment admincomment systemcomment constraints workdir extra "
               "wckey stdin stdout stderr container")) {
    return content::free_text;
  }
  if (is_among(key, "nodelist flags licenses")) return content::list;
  if (key == "partition") return content::partition;
  if (is_among(key,
               "jobid jobidraw elapsed elapsedraw exitcode ncpus alloccpus reqcpus nnodes "
               "allocnodes reqnodes priority uid gid cputime cputimeraw totalcpu suspended")) {
    return content::number;
  }
  if (is_among(key, "submit eligible start end")) return content::time;
  if (key == "state") return content::word;
  return is_among(key, "alloctres reqtres") ? content::resources : content::other;
}

bool sacct_layout::fits(const record& fields) const {
  const auto holds = [](std::string_view text, content kind) {
    if (text.empty()) return true;
    const bool numeric = text[0] >= '0' && text[0] <= '9';
    switch (kind) {
      case content::number: return numeric;
      case content::time: return numeric || is_among(text, "Unknown None") || looks_like_date(text);
      case content::word: return text[0] >= 'A' && text[0] <= 'Z';
      case content::resources: return text.find('=') != std::string_view::npos;
      default: return true;
    }
  };
  return std::equal(fields.begin(), fields.end(), columns_.begin(), columns_.end(), holds);
}

/// It does not matter how a job that held nothing is read.
bool sacct_layout::agree(const record& one, const record& other) const {
  return (one[gpus_at_].empty() && other[gpus_at_].empty()) ||
         std::all_of(read_.begin(), read_.end(),
                     [&](std::size_t at) { return one[at] == other[at]; });
}

/// Each way to give all the fields too many to one column, that leaves the others plausible.
std::vector<record> sacct_layout::readings(const record& fields) const {
  std::vector<record> all;
  if (fields.size() < columns_.size()) return all;
  const std::size_t surplus = fields.size() - columns_.size();
  const auto beyond = fields.begin() + std::ssize(columns_);
  if (std::all_of(beyond, fields.end(), std::mem_fn(&std::string_view::empty))) {
    all.emplace_back(fields.begin(), beyond);
  }
  for (std::size_t at = 0; surplus > 0 && at < columns_.size() && all.size() < 32; ++at) {
    const bool is_list = columns_[at] == content::list || columns_[at] == content::partition;
    if (columns_[at] != content::free_text && !(is_list && commas_)) continue;
    const auto first = fields.begin() + static_cast<std::ptrdiff_t>(at);
    const auto last = first + static_cast<std::ptrdiff_t>(surplus);
    record& reading = all.emplace_back(fields.begin(), first);
    reading.push_back(joined(*first, *last));
    reading.insert(reading.end(), last + 1, fields.end());
    // A job lists several partitions only until it runs.
    if (columns_[at] == content::partition && !reading[gpus_at_].empty()) all.pop_back();
  }
  std::erase_if(all, [&](const record& reading) { return !fits(reading); });
  return all;
}

bool sacct_layout::mend(record_reader& reader, record& fields) const {
  const auto breaks_in_text = [&] {
    const std::size_t count = reader.fields().size();
    return count < named_ && columns_[count - 1] == content::free_text;
  };
  while (breaks_in_text() && reader.extend(columns_.size())) {
  }
  fields = reader.fields();
  if (fields.size() > columns_.size()) {
    const std::vector<record> all = readings(commas_ ? rejoin_lists(fields) : fields);
    const auto agrees = [&](const record& other) { return agree(all[0], other); };
    if (!all.empty() && std::all_of(all.begin(), all.end(), agrees)) fields = all[0];
  }
  if (fields.size() == 1 && columns_[named_ - 1] == content::free_text) return false;
  // A spreadsheet may drop the empty cells at the end of a row, and sacct never does.
  if (fields.size() > columns_.size() || (fields.size() < named_ && !quoted_)) {
    throw reader.error(fmt::format(
        "the row has {}, and the header {}; {}", detail::counted(std::ssize(fields), "field"),
        columns_.size(),
        fields.size() < named_ ? "if the file was cut short here, remove the line"
                               : "a name holds the delimiter, so export with --delimiter='^|^'"));
  }
  fields.resize(columns_.size());
  return true;
}

}  // namespace allot::runtime
