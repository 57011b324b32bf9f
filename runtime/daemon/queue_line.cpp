#include "daemon/queue_line.hpp"

#include <algorithm>
#include <allot/core/gpu_list.hpp>
#include <map>

#include "daemon/replica_roster.hpp"

namespace allot::runtime {
namespace {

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

}  // namespace

queue_line line_of(const any_scheduler& scheduler, const job_entry& job) {
  queue_line line{job, std::to_string(job.id)};
  if (job.on_hold) line.why = cause::held;
  const facts known = scheduler.view();
  const job_record* record = job.ended ? nullptr : known.find(job.id);
  if (record != nullptr && record->is_running()) add_run(line, known, known[record->run]);
  if (line.job.state.empty()) line.job.state = to_string(job_state::waiting);
  return line;
}

std::vector<queue_line> queue_lines(host& served, bool ended, bool estimates) {
  const facts known = served.scheduler().view();
  std::map<job_id, std::pair<std::size_t, waiting_job>> turns;
  for (const waiting_job& next : served.scheduler().waiting(estimates)) {
    turns.try_emplace(next.job, turns.size(), next);
  }
  std::map<std::pair<job_id, std::uint32_t>, const run_record*> runs;
  known.each_run([&](const run_record& run) {
    runs[{run.id.job, run.is_replica() ? run.id.attempt : 0}] = &run;
  });
  std::vector<queue_line> lines;
  for (const job_entry& job : served.jobs(ended)) {
    queue_line& line = lines.emplace_back(queue_line{job, "", {job.ended ? 3 : 2, job.id}});
    line.label = line.is_replica() ? replica_label(job.name, job.attempt) : served.label(job.id);
    if (job.ended) continue;
    if (job.on_hold) line.why = cause::held;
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

}  // namespace allot::runtime
