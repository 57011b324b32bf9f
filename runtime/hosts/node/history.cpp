#include "hosts/node/history.hpp"

#include <fmt/format.h>

#include "daemon/queue_line.hpp"
#include "daemon/words.hpp"
#include "formats/csv_table.hpp"
#include "text/input_error.hpp"
#include "text/json.hpp"
#include "text/table.hpp"
#include "text/text.hpp"

namespace allot::runtime {
namespace {

/// What some runs have held within the span that was asked for.
struct held_total {
  std::size_t jobs = 0;
  std::size_t runs = 0;
  double gpu_hours = 0;
  double funded_gpu_hours = 0;
  job_id last_job = 0;

  /// A job's runs come together.
  void add(const stored_run& run, instant from, instant until) {
    const held_time held = run.held_within(from, until);
    if (run.job != 0 && std::exchange(last_job, run.job) != run.job) ++jobs;
    ++runs;
    gpu_hours += run.width * to_hours(held.all);
    funded_gpu_hours += run.width * to_hours(held.funded);
  }

  [[nodiscard]] json as_json() const {
    return {{"runs", runs},
            {"gpu_hours", json_number(gpu_hours)},
            {"funded_gpu_hours", json_number(funded_gpu_hours)},
            {"unfunded_gpu_hours", json_number(gpu_hours - funded_gpu_hours)}};
  }
};

/// A job with its terms, and what all its runs took, within the span or not.
struct job_history {
  job_entry job;
  std::optional<duration> min_runtime;
  std::optional<duration> time_limit;
  bool resumable;
  double priority;
  held_total within;

  [[nodiscard]] json as_json() const {
    json made{{"id", job.id},
              {"name", job.name},
              {"user", job.user},
              {"account", job.account},
              {"state", job.state},
              {"gpus", job.gpus},
              {"submitted_s", seconds_or_null(job.submitted)},
              {"started_s", seconds_or_null(job.started)},
              {"ended_s", seconds_or_null(job.ended)},
              {"duration_s", seconds_or_null(job.ran)},
              {"min_runtime_s", seconds_or_null(min_runtime)},
              {"time_limit_s", seconds_or_null(time_limit)},
              {"resumable", resumable},
              {"priority", priority}};
    made.update(within.as_json());
    return made;
  }
};

/// A column of the CSV, with its key in JSON if that differs, and its title in the table if it is
/// there.
struct history_column {
  std::string name;
  std::string title{};
  std::string time_key{};
};

std::vector<history_column> history_columns(const std::string& by) {
  std::vector<history_column> all{{by, by == "user" ? "User" : "Account"}, {"jobs", "Jobs"}};
  if (by.empty()) {
    all = {{"id", "ID"},
           {"name", "Name"},
           {"user", "User"},
           {"account", "Account"},
           {"state", "State"},
           {"submit", "", "submitted_s"},
           {"start", "Started", "started_s"},
           {"end", "", "ended_s"},
           {"gpus", "GPUs"},
           {"duration_s"},
           {"min_runtime_s"},
           {"time_limit_s"},
           {"resumable"},
           {"priority"}};
  }
  all.insert(all.end(), {{"runs", "Runs"},
                         {"gpu_hours", "GPU-h"},
                         {"funded_gpu_hours", "Funded"},
                         {"unfunded_gpu_hours", "Unfunded"}});
  return all;
}

std::string history_cell(const json& row, const history_column& column, bool as_csv) {
  const json& value = row.at(column.time_key.empty() ? column.name : column.time_key);
  if (value.is_null()) return "";
  if (value.is_string()) {
    // By way of JSON, since one stray byte in a name would make the whole file invalid UTF-8.
    const auto text = json::parse(json_text(value)).get<std::string>();
    return as_csv ? csv_field(printable(text)) : text;
  }
  if (!column.time_key.empty()) {
    const instant time{std::llround(value.get<double>() * 1000)};
    return as_csv ? exact_time(time) : clock_time(time);
  }
  if (!column.name.ends_with("_hours")) return value.dump();
  return fmt::format("{:.{}f}", value.get<double>(), as_csv ? 6 : 2);
}

std::string history_text(const json& rows, const std::string& by, bool as_csv) {
  std::vector<history_column> columns = history_columns(by);
  std::erase_if(columns, [&](const history_column& next) { return !as_csv && next.title.empty(); });
  std::vector<std::vector<std::string>> lines(1);
  for (const history_column& next : columns) lines[0].push_back(as_csv ? next.name : next.title);
  for (const json& row : rows) {
    std::vector<std::string>& line = lines.emplace_back();
    for (const history_column& next : columns) line.push_back(history_cell(row, next, as_csv));
  }
  if (!as_csv) return aligned(lines, by.empty() ? 6 : 1);
  std::string text;
  for (const std::vector<std::string>& line : lines)
    text += fmt::format("{}\n", fmt::join(line, ","));
  return text;
}

/// Reads the records of a span, a slice at a time.
struct history_reader {
  /// False once all are read.
  [[nodiscard]] bool read_more() {
    if (node.store.next_jobs(job_rows)) {
      submission_reader terms{node.store};
      for (const stored_job& row : node.store.jobs_that_ran(job_rows, from, until)) {
        add_job(row, terms.of(row));
      }
      return true;
    }
    if (by.empty() || !node.store.next_runs(run_rows)) return false;
    for (const stored_run& run : node.store.replicas_that_ran(run_rows, from, until)) {
      const bool is_charged = by == "account" && !run.account.empty();
      groups[is_charged ? run.account : "service " + run.service].add(run, from,
                                                                      std::min(until, wall_time()));
    }
    return true;
  }

  void add_job(const stored_job& row, const submission& terms) {
    const instant now = wall_time();
    const std::vector<stored_run> runs = node.store.runs_of(row.id);
    held_total own;
    duration length{};
    for (const stored_run& run : runs) {
      length += run.held_within({}, now).all;
      if (run.started >= until || run.ended.value_or(now) < from) continue;
      held_total& total = by.empty() ? own : groups[by == "user" ? terms.row.user : run.account];
      total.add(run, from, std::min(until, now));
    }
    if (own.runs == 0) return;
    job_entry job = row.end ? stored_entry(row, terms)
                            : line_of(*node.scheduler, jobs.entry(row.id).value()).job;
    job.account = runs.back().account;
    job.gpus = runs.back().width;
    job.started = runs.front().started;
    job.ran = length;
    listed->push_back({std::move(job), terms.request.min_runtime, terms.time_limit,
                       terms.request.resumable, terms.request.priority, own});
  }

  [[nodiscard]] json rows() const {
    json all = json::array();
    for (const job_history& job : *listed) all.push_back(job.as_json());
    for (const auto& [name, total] : groups) {
      all.emplace_back(json{{by, name}, {"jobs", total.jobs}}).update(total.as_json());
    }
    return all;
  }

  node_state& node;
  job_manager& jobs;
  std::string by;
  instant from;
  instant until;
  row_slice job_rows{};
  row_slice run_rows{};
  std::shared_ptr<std::deque<job_history>> listed = node.base.aside.keep<job_history>();
  std::map<std::string, held_total> groups{};
};

}  // namespace

void show_history(node_state& node, job_manager& jobs, const request& asked) {
  const std::string by = asked.body.text("by");
  if (asked.body.has("by") && by != "user" && by != "account") {
    throw input_error{"--by is user or account, not " + in_quotes(by)};
  }
  const std::optional<instant> since = asked.body.time("since");
  const instant until = asked.body.time("until").value_or(never);
  if (since >= until) throw input_error{"--since must be before --until"};
  if (const duration keep = node.base.config.options.keep; since && *since < wall_time() - keep) {
    asked.from->say("jobs that ended over " + to_string(keep) + " ago are no longer kept");
  }
  const auto reader = std::make_shared<history_reader>(
      history_reader{node, jobs, by, since.value_or(instant{}), until});
  const side_work::task write = [reader, by, as_json = asked.body.has("json"),
                                 as_csv = asked.body.has("csv")] {
    return last_message(as_json ? json_text({{by.empty() ? "jobs" : by + "s", reader->rows()}})
                                : history_text(reader->rows(), by, as_csv));
  };
  node.base.aside.answer(asked.from,
                         [reader, write] { return reader->read_more() ? nullptr : write; });
}

gradual<hours_by_account> unfunded_hours_since(job_store& store, instant from) {
  return [&store, from, rows = row_slice{},
          hours = hours_by_account{}]() mutable -> std::optional<hours_by_account> {
    if (!store.next_runs(rows)) return std::move(hours);
    for (const stored_run& run : store.unfunded_runs(rows, from)) {
      const held_time held = run.held_within(from, wall_time());
      hours[run.account] += run.width * to_hours(held.all - held.funded);
    }
    return std::nullopt;
  };
}

}  // namespace allot::runtime
