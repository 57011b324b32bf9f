#include <fmt/core.h>

#include <algorithm>
#include <allot/core/cluster.hpp>
#include <allot/detail/text.hpp>
#include <utility>

#include "study/import/trace_table.hpp"
#include "text/text.hpp"

namespace allot::runtime {
namespace {

constexpr std::size_t swf_fields = 18;
constexpr std::string_view swf_names =
    "job submit wait run_time processors cpu_time memory requested_processors requested_time "
    "requested_memory status user group executable queue partition preceding_job think_time";

namespace swf_field {
enum : std::size_t {
  processors = 4,
  memory = 6,
  requested_processors,
  requested_memory = 9,
  status,
  user,
  group,
};
}  // namespace swf_field

constexpr row_cause part_of_job{"parts", "for parts of jobs that also have a summary"};

/// One field more than the format has is enough to tell that there are too many.
void split_at_blanks(std::string_view line, record& fields) {
  const auto is_blank = [](char next) { return next == ' ' || next == '\t'; };
  fields.clear();
  const auto* begin = std::ranges::find_if_not(line, is_blank);
  while (begin != line.end() && fields.size() <= swf_fields) {
    const auto* const end = std::find_if(begin, line.end(), is_blank);
    fields.emplace_back(begin, end);
    begin = std::find_if_not(end, line.end(), is_blank);
  }
}

bool is_swf_comment(std::string_view line) {
  return line.starts_with(';') || line.starts_with('#');
}

/// Those from 2 to 4 are of a part of a job: one that goes on, and the last ones.
std::string_view swf_outcome(std::string_view status) {
  if (is_among(status, "1 3")) return "completed";
  if (is_among(status, "0 4")) return "failed";
  if (status == "2") return "interrupted";
  return status == "5" ? "cancelled" : status;
}

/// -1 stands for nothing. What a job held and what it asked for stand in for each other.
void fill_gaps(record& fields) {
  for (std::string_view& field : fields) {
    if (field == "-1" || field.starts_with("-1.0")) field = "";
  }
  if (fields[swf_field::processors].empty()) {
    fields[swf_field::processors] = fields[swf_field::requested_processors];
  }
  if (fields[swf_field::requested_memory].empty()) {
    fields[swf_field::requested_memory] = fields[swf_field::memory];
  }
}

/// What the comments say of the whole file.
struct swf_header {
  std::optional<int> processors{};
  std::optional<instant> start{};
  /// A job that was preempted then has a line for each part, and one for the whole.
  bool parts_repeat_jobs = false;

  void read(std::string_view comment) {
    const std::string key = column_key(detail::take_until(comment, ':'));
    comment = trimmed(comment);
    if (key == "preemption") parts_repeat_jobs = lower_case(comment).starts_with("double");
    std::int64_t count = 0;
    std::from_chars(comment.data(), comment.data() + comment.size(), count);
    if (key == "maxprocs" && count > 0 && count <= max_cluster_gpus) {
      processors = static_cast<int>(count);
    }
    if (key == "unixstarttime" && count > 0 && count < UINT32_MAX)
      start = std::chrono::seconds{count};
  }
};

}  // namespace

bool looks_like_swf(std::string_view text, std::string_view file) {
  if (lower_case(file).ends_with(".swf")) return true;
  std::string_view line;
  while (!text.empty() && (line.empty() || is_swf_comment(line))) {
    line = trimmed(detail::take_until(text, '\n'));
  }
  record fields;
  split_at_blanks(line, fields);
  return fields.size() >= swf_fields &&
         joined(fields[0], fields[swf_fields - 1]).find_first_not_of("0123456789.-+e \t") ==
             std::string_view::npos;
}

trace_table read_swf(std::string_view text, const std::string& file,
                     std::span<const column_choice> choices) {
  const record names = words_of(swf_names);
  const table_text layout{.file = file, .names = {names.begin(), names.end()}, .body = text};
  std::vector<column_choice> all{{"id", "job"},
                                 {"submit", "submit:s"},
                                 {"gpus", "processors"},
                                 {"account", "group"},
                                 {"time_limit", "requested_time:s"},
                                 {"memory_gib", "requested_memory:KiB*processors"}};
  all.insert(all.end(), choices.begin(), choices.end());
  trace_table table{trace_format::swf, layout, {layout, trace_roles, all}, {decimal_mark::point}};
  swf_header header;
  bool told_of_more = false;
  record fields;
  for (std::size_t number = 1; !text.empty(); ++number) {
    const std::string_view line = trimmed(detail::take_until(text, '\n'));
    if (is_swf_comment(line)) header.read(line.substr(1));
    if (line.empty() || is_swf_comment(line)) continue;
    split_at_blanks(line, fields);
    if (fields.size() < swf_fields) {
      throw input_error{file, number,
                        fmt::format("the line has {}, and the Standard Workload Format 18",
                                    detail::counted(std::ssize(fields), "field"))};
    }
    if (fields.size() > swf_fields && !is_swf_comment(fields.back()) &&
        !std::exchange(told_of_more, true)) {
      table.notes.push_back(fmt::format("{}:{}: fields after the 18th are not read", file, number));
    }
    if (header.parts_repeat_jobs && is_among(fields[swf_field::status], "2 3 4")) {
      table.left_out.add(part_of_job, number);
      continue;
    }
    fill_gaps(fields);
    if (!table.columns[trace_role::state].chosen) {
      fields[swf_field::status] = swf_outcome(fields[swf_field::status]);
    }
    const std::string user = "user-" + std::string{fields[swf_field::user]};
    const std::string group = "group-" + std::string{fields[swf_field::group]};
    if (!fields[swf_field::user].empty()) fields[swf_field::user] = user;
    if (!fields[swf_field::group].empty()) fields[swf_field::group] = group;
    table.cells.add_row(fields, number);
  }
  table.stated_start = header.start;
  const column_map::source& gpus = table.columns[trace_role::gpus];
  if (gpus.position == swf_field::processors && !gpus.is_product()) {
    table.stated_gpus = header.processors;
    table.notes.emplace_back("the format counts processors; each stands for one GPU");
  }
  return table;
}

}  // namespace allot::runtime
