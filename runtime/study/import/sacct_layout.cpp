#include "study/import/sacct_layout.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <allot/detail/text.hpp>

#include "text/text.hpp"

namespace allot::runtime {
namespace {

/// sacct has about 120 columns, and the search for a row's readings recurses through them.
constexpr std::size_t most_mended_columns = 256;
constexpr std::size_t most_search_steps = 100'000;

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
    const bool in_list =
        !key.empty() && !keys.empty() && keys.size() < 100 && std::ranges::count(keys, key) == 0;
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
      partition_at_{text.find("partition")},
      commas_{text.form.delimiter == ","},
      quoted_{text.form.quoted} {
  for (const std::string& name : text.names) {
    columns_.push_back(content_of(column_key(name)));
    if (!name.empty()) named_ = columns_.size();
  }
  for (std::size_t role = 0; role < trace_roles.size(); ++role) {
    if (map.has(role) && !trace_roles.at(role).is_extra) read_.push_back(map[role].position);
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

bool sacct_layout::holds(std::string_view text, content kind) {
  if (text.empty()) return true;
  const bool numeric = is_ascii_digit(text[0]);
  switch (kind) {
    case content::number: return numeric;
    case content::time: return numeric || is_among(text, "Unknown None") || looks_like_date(text);
    case content::word: return text[0] >= 'A' && text[0] <= 'Z';
    case content::resources: return text.find('=') != std::string_view::npos;
    default: return true;
  }
}

/// It does not matter how a job that held nothing is read.
bool sacct_layout::agree(const record& one, const record& other) const {
  return (one[gpus_at_].empty() && other[gpus_at_].empty()) ||
         std::ranges::all_of(read_, [&](std::size_t at) { return one[at] == other[at]; });
}

/// Tries each way to give the fields too many to the columns that may hold the delimiter.
void sacct_layout::read_on(std::span<const std::string_view> rest, search& found) const {
  record& reading = found.begun;
  const std::size_t at = reading.size();
  if (at == columns_.size()) {
    // A job lists several partitions only until it runs.
    const bool lists_partitions = commas_ && partition_at_ != no_column &&
                                  reading[partition_at_].find(',') != std::string_view::npos;
    if (std::ranges::all_of(rest, std::mem_fn(&std::string_view::empty)) &&
        (!lists_partitions || reading[gpus_at_].empty())) {
      found.readings.push_back(reading);
    }
    return;
  }
  const content kind = columns_[at];
  const bool may_divide = kind == content::free_text ||
                          (commas_ && (kind == content::list || kind == content::partition));
  const std::size_t most = may_divide ? rest.size() - (columns_.size() - at - 1) : 1;
  for (std::size_t taken = 1; taken <= most && holds(rest[0], kind); ++taken) {
    if (++found.steps > most_search_steps) return;
    reading.push_back(joined(rest[0], rest[taken - 1]));
    read_on(rest.subspan(taken), found);
    reading.pop_back();
  }
}

/// Leaves `fields` alone unless all its readings give the same job.
void sacct_layout::rejoin(record& fields) const {
  const record pieces = commas_ ? rejoin_lists(fields) : fields;
  if (pieces.size() < columns_.size() || columns_.size() > most_mended_columns) return;
  search found;
  read_on(pieces, found);
  const std::vector<record>& all = found.readings;
  if (all.empty() || found.steps > most_search_steps) return;
  const auto agrees = [&](const record& other) { return agree(all[0], other); };
  if (std::ranges::all_of(all, agrees)) fields = all[0];
}

/// Whether a line is too short for a row, and does not begin as one that was cut short would.
bool sacct_layout::continues_text(const record& fields) const {
  return columns_[named_ - 1] == content::free_text && fields.size() < named_ &&
         ((fields.size() == 1 && columns_[0] != content::free_text) ||
          !std::equal(fields.begin(), fields.end(), columns_.begin(), holds));
}

bool sacct_layout::mend(record_reader& reader, record& fields) const {
  const auto breaks_in_text = [&] {
    const std::size_t count = reader.fields().size();
    return count < named_ && columns_[count - 1] == content::free_text &&
           !continues_text(reader.fields());
  };
  while (breaks_in_text() && reader.extend(columns_.size())) {
  }
  fields = reader.fields();
  // With -p, a row that breaks in its last column has no delimiter at its end yet.
  if (!quoted_ && named_ < columns_.size() && columns_[named_ - 1] == content::free_text &&
      fields.size() >= named_ && !fields.back().empty()) {
    fields.push_back(fields.back().substr(fields.back().size()));
  }
  if (fields.size() > columns_.size()) rejoin(fields);
  if (continues_text(fields)) return false;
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
