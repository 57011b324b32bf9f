#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "study/import/json_leaves.hpp"
#include "study/import/trace_table.hpp"
#include "text/text.hpp"

namespace allot::runtime {
namespace {

namespace json_field {
enum : std::size_t {
  id,
  raw_id,
  account,
  user,
  partition,
  cluster,
  submit,
  eligible,
  start,
  end,
  elapsed,
  time_limit,
  state,
  tres,
  admin_comment,
  nodes,
  qos,
  group,
  name,
  wckey,
  // These only go into others.
  array_id,
  array_task,
  het_id,
  het_offset,
  tres_type,
  tres_name,
  tres_count,
  count
};
}  // namespace json_field

/// The column of sacct's table that a value is, and its path within a job.
struct json_source {
  std::string_view column;
  std::string_view path;
};

constexpr std::array<json_source, json_field::count> json_sources{{
    {"JobID", ""},
    {"JobIDRaw", ".job_id"},
    {"Account", ".account"},
    {"User", ".user"},
    {"Partition", ".partition"},
    {"Cluster", ".cluster"},
    {"Submit", ".time.submission"},
    {"Eligible", ".time.eligible"},
    {"Start", ".time.start"},
    {"End", ".time.end"},
    {"ElapsedRaw", ".time.elapsed"},
    {"TimelimitRaw", ".time.limit"},
    {"State", ".state.current"},
    {"AllocTRES", ""},
    {"AdminComment", ".comment.administrator"},
    {"NNodes", ".allocation_nodes"},
    {"QOS", ".qos"},
    {"Group", ".group"},
    {"JobName", ".name"},
    {"WCKey", ".wckey.wckey"},
    {"", ".array.job_id"},
    {"", ".array.task_id"},
    {"", ".het.job_id"},
    {"", ".het.job_offset"},
    {"", ".tres.allocated[].type"},
    {"", ".tres.allocated[].name"},
    {"", ".tres.allocated[].count"},
}};

constexpr std::string_view json_advice = "run: sacct -a -X -D -S now-30days -E now --json";

table_text json_layout(const std::string& file) {
  table_text layout{.file = file};
  for (const json_source& source : json_sources) {
    if (!source.column.empty()) layout.names.emplace_back(source.column);
  }
  return layout;
}

bool take_suffix(std::string_view& text, std::string_view suffix) {
  if (!text.ends_with(suffix)) return false;
  text.remove_suffix(suffix.size());
  return true;
}

/// Slurm's marks for no value and for infinity, signed or not.
bool is_unset_number(std::string_view text) {
  return is_among(text, "4294967294 4294967295 -1 -2 Infinity");
}

/// The values of one job, in the forms of Slurm 22.05 to 26.05.
class json_job {
 public:
  void take(std::string_view path, std::string_view value) {
    if (path == ".job_state" || path == ".job_state[]") from_squeue = true;
    if (path == ".state.current[]") return take_state(value);
    // From 23.02 on, a number that may be absent is {set, infinite, number}.
    const bool is_flag = take_suffix(path, ".set");
    if (!is_flag) take_suffix(path, ".number");
    const auto* const source = std::ranges::find(json_sources, path, &json_source::path);
    if (source == json_sources.end()) return;
    const auto at = static_cast<std::size_t>(source - json_sources.begin());
    if (is_flag) {
      unset_.at(at) = value == "false";
    } else {
      values_.at(at) = value;
    }
  }

  void end_resource() {
    using namespace json_field;
    const std::string type = std::exchange(values_[tres_type], "");
    const std::string kind = std::exchange(values_[tres_name], "");
    const std::string amount = std::exchange(values_[tres_count], "");
    if (!is_digits(amount)) return;
    values_[tres] += fmt::format("{}{}{}{}={}{}", values_[tres].empty() ? "" : ",", type,
                                 kind.empty() ? "" : "/", kind, amount, type == "mem" ? "M" : "");
  }

  /// Others of Slurm's listings have a `job_id` too, but no such times.
  [[nodiscard]] bool is_from_sacct() const { return !values_[json_field::submit].empty(); }

  /// As sacct's table has them. They stay valid as long as the job.
  [[nodiscard]] record fields() {
    using namespace json_field;
    for (const std::size_t at : {eligible, start, end, time_limit, array_task, het_offset}) {
      if (unset_.at(at) || is_unset_number(values_.at(at))) values_.at(at).clear();
    }
    for (const std::size_t at : {eligible, start, end, array_id, het_id}) {
      if (values_.at(at) == "0") values_.at(at).clear();
    }
    if (values_[time_limit].empty()) values_[time_limit] = "UNLIMITED";
    values_[id] = values_[raw_id];
    if (!values_[array_id].empty() && !values_[array_task].empty()) {
      values_[id] = values_[array_id] + "_" + values_[array_task];
    } else if (!values_[het_id].empty() && !values_[het_offset].empty()) {
      values_[id] = values_[het_id] + "+" + values_[het_offset];
    }
    return {values_.begin(), values_.end()};
  }

  bool from_squeue = false;

 private:
  /// From 23.11 on, a state is a list: its base, then flags, of which these take its place.
  void take_state(std::string_view value) {
    std::string& state = values_[json_field::state];
    if (state.empty() || is_among(value, "REQUEUED REQUEUE_HOLD REQUEUE_FED RESIZING REVOKED")) {
      state = value;
    }
  }

  std::array<std::string, json_field::count> values_;
  std::array<bool, json_field::count> unset_{};
};

/// Adds a row for each job of sacct's whole answer, or of what `jq .jobs` or `jq .jobs[]` leaves.
class json_job_reader {
 public:
  explicit json_job_reader(trace_table& table) : table_{table} {}

  void begin_object(std::string_view path, std::size_t line) {
    if (!path.empty() && path != ".jobs[]" && path != "[]") return;
    job_ = {};
    job_line_ = line;
    prefix_ = path.size();
  }

  void value(std::string_view path, std::string_view text) {
    if (path == ".errors[].description" || path == ".errors[].error") {
      if (slurm_error_.empty()) slurm_error_ = text;
    }
    if (path.ends_with(".values[][]")) {
      throw refusal(0,
                    "it looks like request rates from Prometheus; add --replica-rate N, the rate "
                    "that one replica serves");
    }
    if (path.starts_with(".meta.Slurm.") || path.starts_with(".meta.slurm.")) of_slurm_ = true;
    if (job_line_ > 0 && !path.substr(prefix_).starts_with(".steps")) {
      job_.take(path.substr(prefix_), text);
    }
  }

  void end_object(std::string_view path) {
    if (job_line_ == 0) return;
    if (path.substr(prefix_) == ".tres.allocated[]") job_.end_resource();
    if (path.size() > prefix_) return;
    const std::size_t line = std::exchange(job_line_, 0);
    if (job_.from_squeue) {
      throw refusal(line, fmt::format("this is JSON of squeue or scontrol, which forget jobs that "
                                      "have ended; {}",
                                      json_advice));
    }
    // An object at the top may also be an answer with no jobs.
    if (!job_.is_from_sacct() && path.empty()) return;
    if (!job_.is_from_sacct()) throw other_json(line);
    const record fields = job_.fields();
    if (!fields[json_field::cluster].empty()) clusters_.emplace(fields[json_field::cluster]);
    table_.cells.add_row(fields, line);
  }

  void finish() {
    note_clusters(clusters_, table_);
    const std::string reported = "sacct reported an error: " + in_quotes(slurm_error_);
    if (table_.cells.rows() > 0) {
      if (!slurm_error_.empty()) table_.notes.push_back(reported + "; jobs may be missing");
      return;
    }
    if (slurm_error_.find("time format") != std::string::npos) {
      throw refusal(0, reported + "; unset SLURM_TIME_FORMAT, and export again");
    }
    if (!slurm_error_.empty()) throw refusal(0, reported);
    if (!of_slurm_) throw other_json(0);
    throw refusal(0, fmt::format("it lists no jobs; {}", json_advice));
  }

 private:
  [[nodiscard]] input_error refusal(std::size_t line, const std::string& cause) const {
    return {table_.cells.file(), line, cause};
  }

  [[nodiscard]] input_error other_json(std::size_t line) const {
    return refusal(line, fmt::format("jobs are read from no JSON but that of sacct; save them as "
                                     "CSV, or on Slurm {}",
                                     json_advice));
  }

  trace_table& table_;
  json_job job_;
  /// Where the job that is being read begins, or 0, and the length of its path.
  std::size_t job_line_ = 0;
  std::size_t prefix_ = 0;
  bool of_slurm_ = false;
  std::string slurm_error_;
  std::set<std::string> clusters_;
};

}  // namespace

trace_table read_sacct_json(std::string_view text, const std::string& file,
                            std::span<const column_choice> choices) {
  const table_text layout = json_layout(file);
  trace_table table{
      trace_format::sacct, layout, {layout, trace_roles, choices}, {decimal_mark::point}};
  assume_slurm_units(table.columns);
  json_job_reader reader{table};
  visit_json(text, file,
             {std::bind_front(&json_job_reader::begin_object, &reader),
              std::bind_front(&json_job_reader::end_object, &reader),
              std::bind_front(&json_job_reader::value, &reader)});
  reader.finish();
  return table;
}

}  // namespace allot::runtime
