#include "hosts/node/job_details.hpp"

#include <fmt/format.h>

#include <boost/algorithm/string.hpp>

#include "daemon/job_json.hpp"
#include "daemon/words.hpp"
#include "text/table.hpp"
#include "text/text.hpp"

namespace allot::runtime {
namespace {

struct job_details {
  queue_line line;
  stored_job row;
  submission terms;
  std::vector<stored_run> runs{};
  /// What the scheduler says of it.
  std::string summary{};
  /// Its command and folder, if they are kept and the caller may see them.
  std::optional<launch> what{};
  bool is_open = false;

  /// Those that it follows by `--after`, or by `--after-any`.
  [[nodiscard]] std::vector<job_id> earlier(bool any) const {
    std::vector<job_id> ids;
    for (const job_id id : terms.after) {
      if (terms.must_complete.contains(id) != any) ids.push_back(id);
    }
    return ids;
  }
};

std::string as_typed(const std::vector<std::string>& command) {
  std::string line;
  for (const std::string& word : command) {
    const bool is_plain =
        !word.empty() && boost::all(word, boost::is_alnum() || boost::is_any_of("_-./:=%+,@"));
    line += (line.empty() ? "" : " ") +
            (is_plain ? word : "'" + boost::replace_all_copy(word, "'", R"('\'')") + "'");
  }
  return line;
}

std::string runs_table(const job_details& job, const topology& machine) {
  const instant now = wall_time();
  std::vector<std::vector<std::string>> rows{
      {"Run", "Account", "GPUs", "On", "Started", "Time", "Funded", "End"}};
  for (const stored_run& run : job.runs) {
    const held_time held = run.held_within({}, now);
    const std::string on = where_of(gpus_named(run, machine));
    rows.push_back({std::to_string(run.attempt), run.account, std::to_string(run.width),
                    on.empty() ? "-" : on, clock_time(run.started), rough_length(held.all),
                    rough_length(held.funded), run.ended ? run.note : "-"});
  }
  return aligned(rows, rows.front().size());
}

std::string details_text(const job_details& job, const topology& machine) {
  const job_entry& entry = job.line.job;
  const allot::job<fields>& asked = job.terms.request;
  std::vector<std::vector<std::string>> rows;
  const auto add = [&rows](const std::string& name, const std::string& value) {
    if (!value.empty()) rows.push_back({name, value});
  };
  const auto add_time = [&](const char* name, std::optional<instant> time) {
    if (time) add(name, *time == never ? "its end" : calendar_time(*time));
  };
  const auto add_length = [&](const char* name, std::optional<duration> length) {
    if (length) add(name, to_string(*length));
  };
  add("Job", job.line.label);
  add("Name", entry.name);
  if (entry.array_index) add("Array index", std::to_string(*entry.array_index));
  add("User", entry.user);
  add("Account", entry.account);
  add("State", entry.state);
  add("Why", job.summary.empty() ? entry.note : job.summary);
  if (entry.exit_code) add("Exit code", std::to_string(*entry.exit_code));
  add("GPUs", std::to_string(entry.gpus));
  if (asked.cpus > 0) add("CPUs", fmt::format("{:g}", asked.cpus));
  if (asked.memory_gib > 0) add("Memory", memory_text(asked.memory_gib));
  add("Priority", fmt::format("{:g}", asked.priority));
  add("Resumable", asked.resumable ? "yes" : "no");
  add_length("Minimum runtime", asked.min_runtime);
  add_length("Time limit", job.terms.time_limit);
  add_length("Estimate", job.terms.row.terms.time("estimate"));
  add("Notice", signal_name(job.terms.notice_signal));
  for (const bool any : {false, true}) {
    if (!job.earlier(any).empty())
      add(any ? "After any" : "After", jobs_in_words(job.earlier(any)));
  }
  add_time("Submitted", entry.submitted);
  add_time("Expected start", job.line.expected_start);
  add_time("Not expected before", job.line.not_before);
  add_time("Protected until", job.line.protected_until);
  add_time("Ended", entry.ended);
  if (job.what) add("Command", as_typed(job.what->command));
  if (job.what) add("Folder", job.what->folder);
  if (job.is_open) {
    add("Output", job.terms.output_for(job.row));
    add("On event", job.terms.on_event);
    for (const auto& [name, value] : asked.data.values) add("Field " + name, value);
  }
  return aligned(rows, 2) + (job.runs.empty() ? "" : "\n" + runs_table(job, machine));
}

json details_json(const job_details& job, const topology& machine) {
  const allot::job<fields>& asked = job.terms.request;
  json made = job_json(job.line);
  made.update({{"summary", text_or_null(job.summary)},
               {"cpus", json_number(asked.cpus)},
               {"memory_gib", json_number(asked.memory_gib)},
               {"priority", json_number(asked.priority)},
               {"resumable", asked.resumable},
               {"min_runtime_s", seconds_or_null(asked.min_runtime)},
               {"time_limit_s", seconds_or_null(job.terms.time_limit)},
               {"estimate_s", seconds_or_null(asked.estimate)},
               {"signal", signal_name(job.terms.notice_signal)},
               {"after", job.earlier(false)},
               {"after_any", job.earlier(true)},
               {"command", job.what ? json(job.what->command) : json{}},
               {"folder", job.what ? json(job.what->folder) : json{}},
               {"output", text_or_null(job.is_open ? job.terms.output_for(job.row) : "")},
               {"on_event", text_or_null(job.is_open ? job.terms.on_event : "")},
               {"fields", job.is_open ? json::object() : json{}},
               {"runs", json::array()}});
  for (const auto& [name, value] : asked.data.values) {
    if (job.is_open) made["fields"][name] = value;
  }
  for (const stored_run& run : job.runs) {
    made["runs"].push_back({{"attempt", run.attempt},
                            {"account", run.account},
                            {"gpus", run.width},
                            {"on", text_or_null(where_of(gpus_named(run, machine)))},
                            {"started_s", seconds_or_null(run.started)},
                            {"funded_s", seconds_or_null(run.funded)},
                            {"notice_s", seconds_or_null(run.noticed)},
                            {"ended_s", seconds_or_null(run.ended)},
                            {"exit_code", json_number(run.exit_code)},
                            {"note", text_or_null(run.note)}});
  }
  return made;
}

job_details read_details(node_state& node, const job_requests& jobs, job_id id, uid_t reader) {
  const stored_job row = jobs.row_of(id);
  job_details job{line_of(*node.scheduler, jobs.entry(id)), row,
                  submission{node.store.submission(row.submission)}, node.store.runs_of(id)};
  job.is_open = reader == job.terms.row.uid || reader == 0;
  const message order = job.is_open ? node.store.order_of(job.terms.row.origin) : message{};
  if (!order.bytes().empty()) job.what = run_order::decode(order).what;
  return job;
}

void add_explanation(job_details& job, outlook future) {
  const auto known = job.row.end ? std::nullopt : future.explain(job.row.id);
  if (!known) return;
  job.summary = known->summary;
  job.line.why = known->why;
  job.line.expected_start = known->expected_start;
  job.line.not_before = future.not_before();
}

}  // namespace

void show_job(node_state& node, const job_requests& jobs, const request& asked) {
  const job_id id = asked.ids().front();
  const uid_t reader = asked.from->who().uid;
  const bool as_json = asked.body.has("json");
  node.base.aside.answer(
      asked.from, [&node, &jobs, id, reader, as_json, ahead = foresight_of(asked)] {
        return [&node, as_json, ahead, job = read_details(node, jobs, id, reader)]() mutable {
          add_explanation(job, outlook{*node.scheduler, ahead});
          return last_message(as_json ? json_text(details_json(job, node.machine))
                                      : details_text(job, node.machine));
        };
      });
}

}  // namespace allot::runtime
