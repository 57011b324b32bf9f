#include <fmt/core.h>

#include <algorithm>
#include <allot/core/gpu_list.hpp>
#include <map>

#include "daemon/answers.hpp"
#include "daemon/words.hpp"
#include "os/event_loop.hpp"
#include "text/json.hpp"
#include "text/table.hpp"

namespace allot::runtime {
namespace {

/// A host's entry, with what the scheduler adds.
struct queue_line {
  job_entry job{};
  std::string label{};
  /// Running jobs come first, then waiting ones in their turn, then held ones, then the ended.
  std::pair<int, std::size_t> place{};
  cause why = cause::none;
  bool idle = false;
  std::optional<instant> protected_until{};
  std::optional<instant> expected_start{};

  [[nodiscard]] bool is_replica() const { return job.id >= first_service_id; }
};

void add_run(queue_line& line, const facts& known, const run_record& run) {
  const job_record& record = known[run.job];
  const bool leaving = run.deadline != never;
  const bool borrows = record.is_funded() && !run.is_funded() && !run.is_replica();
  job_state state = borrows ? job_state::borrowing : job_state::running;
  if (leaving) state = job_state::leaving;
  if (line.job.state.empty()) line.job.state = to_string(state);
  if (line.job.where.empty()) line.job.where = gpu_list(known.cluster(), run.gpus);
  if (!line.job.started) line.job.started = run.started;
  if (leaving) line.why = record.interrupted.why;
  if (run.state == run_state::safe) line.protected_until = run.safe_until;
  line.idle = run.idle;
  line.place.first = 0;
}

std::vector<queue_line> queue_lines(host& served, bool ended) {
  const facts known = served.scheduler().view();
  std::map<job_id, std::pair<std::size_t, waiting_job>> turns;
  for (const waiting_job& next : served.scheduler().waiting(true)) {
    turns.try_emplace(next.job, turns.size(), next);
  }
  std::map<std::pair<job_id, std::uint32_t>, const run_record*> runs;
  known.each_run([&](const run_record& run) {
    runs[{run.id.job, run.is_replica() ? run.id.attempt : 0}] = &run;
  });
  std::vector<queue_line> lines;
  for (const job_entry& job : served.jobs(ended)) {
    queue_line& line = lines.emplace_back(queue_line{job, "", {job.ended ? 3 : 2, job.id}});
    line.label =
        line.is_replica() ? fmt::format("{}.{}", job.name, job.attempt) : served.label(job.id);
    if (job.ended) continue;
    if (const auto run = runs.find({job.id, line.is_replica() ? job.attempt : 0});
        run != runs.end()) {
      add_run(line, known, *run->second);
    } else if (const auto turn = turns.find(job.id); turn != turns.end()) {
      line.place = {1, turn->second.first};
      line.why = turn->second.second.why;
      line.expected_start = turn->second.second.expected_start;
    }
    if (line.job.state.empty()) line.job.state = to_string(job_state::waiting);
  }
  std::ranges::stable_sort(lines, {}, &queue_line::place);
  return lines;
}

std::string queue_note(const queue_line& line, instant now) {
  std::string note = line.idle ? "idle" : "";
  const auto add = [&note](const std::string& more) { note += (note.empty() ? "" : "; ") + more; };
  if (line.why != cause::none) add(std::string{to_string(line.why)});
  if (line.expected_start) add("expected in " + rough_length(*line.expected_start - now));
  if (line.protected_until && *line.protected_until != never) {
    add("protected for " + rough_length(*line.protected_until - now));
  } else if (!line.protected_until && line.job.state == "running" && !line.is_replica()) {
    add("unprotected");
  }
  if (line.job.port) add(fmt::format("port {}", *line.job.port));
  if (!line.job.note.empty()) add(line.job.note);
  return note;
}

std::string queue_table(const std::vector<queue_line>& lines) {
  const instant now = wall_time();
  std::vector<std::vector<std::string>> rows{
      {"ID", "Name", "User", "Account", "State", "GPUs", "On", "Time", "Note"}};
  for (const queue_line& line : lines) {
    const job_entry& job = line.job;
    const std::optional<instant> since = job.started || job.ended ? job.started : job.submitted;
    rows.push_back(
        {line.label, job.array_index ? fmt::format("{}[{}]", job.name, *job.array_index) : job.name,
         job.user, job.account, job.state, std::to_string(job.gpus),
         job.where.empty() ? "-" : job.where,
         since ? rough_length(job.ended.value_or(now) - *since) : "-", queue_note(line, now)});
  }
  return aligned(rows, rows.front().size());
}

json job_json(const queue_line& line) {
  const job_entry& job = line.job;
  return {{"id", job.id},
          {"label", line.label},
          {"name", job.name},
          {"array_index", json_number(job.array_index)},
          {"user", job.user},
          {"account", job.account},
          {"state", job.state},
          {"gpus", job.gpus},
          {"on", text_or_null(job.where)},
          {"attempt", job.attempt},
          {"idle", line.idle},
          {"cause", to_string(line.why)},
          {"note", text_or_null(job.note)},
          {"submitted_s", seconds_or_null(job.submitted)},
          {"started_s", seconds_or_null(job.started)},
          {"ended_s", seconds_or_null(job.ended)},
          {"protected_until_s", seconds_or_null(line.protected_until)},
          {"expected_start_s", seconds_or_null(line.expected_start)},
          {"exit_code", json_number(job.exit_code)}};
}

json replica_json(const queue_line& line) {
  const job_entry& replica = line.job;
  return {{"label", line.label},
          {"state", replica.state},
          {"gpus", replica.gpus},
          {"on", text_or_null(replica.where)},
          {"port", json_number(replica.port)},
          {"started_s", seconds_or_null(replica.started)}};
}

json queue_json(const daemon_view& daemon, const std::vector<queue_line>& lines) {
  const std::vector<service_program>& services = daemon.config.options.services;
  json made{{"jobs", json::array()},
            {"services", json::array()},
            {"gpus", json::array()},
            {"warnings", daemon.warnings}};
  for (std::size_t which = 0; which < services.size(); ++which) {
    made["services"].push_back({{"name", services[which].name},
                                {"demand_gpus", daemon.demand[which]},
                                {"replicas", json::array()}});
  }
  for (const queue_line& line : lines) {
    if (!line.is_replica()) {
      made["jobs"].push_back(job_json(line));
    } else if (const std::size_t which = line.job.id - first_service_id; which < services.size()) {
      made["services"][which]["replicas"].push_back(replica_json(line));
    }
  }
  for (const gpu_entry& gpu : daemon.served.gpus()) {
    const bool serves = gpu.run && gpu.run->job - first_service_id < services.size();
    const bool works = gpu.run && gpu.run->job < first_service_id;
    made["gpus"].push_back(
        {{"index", made["gpus"].size()},
         {"uuid", text_or_null(gpu.uuid)},
         {"state", gpu.state},
         {"job", works ? json(gpu.run->job) : json{}},
         {"service", serves ? json(services[gpu.run->job - first_service_id].name) : json{}},
         {"foreign_pids", gpu.foreign_pids}});
  }
  return made;
}

}  // namespace

std::string queue_answer(const daemon_view& daemon, bool ended, bool as_json) {
  const std::vector<queue_line> lines = queue_lines(daemon.served, ended);
  return as_json ? json_text(queue_json(daemon, lines)) : queue_table(lines);
}

std::string ended_jobs_json(const std::vector<job_entry>& jobs) {
  json made{{"jobs", json::array()}};
  for (const job_entry& job : jobs) made["jobs"].push_back(job_json({job, std::to_string(job.id)}));
  return json_text(made);
}

}  // namespace allot::runtime
