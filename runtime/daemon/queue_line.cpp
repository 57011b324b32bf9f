#include "daemon/queue_line.hpp"

#include <algorithm>
#include <allot/core/gpu_list.hpp>
#include <map>
#include <unordered_map>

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
}

/// Where a job comes in the queue. These are sorted, since lines are large.
struct queue_place {
  enum { running, waiting, held, ended } part = held;
  /// Its turn if it waits, and else its id.
  std::size_t order = 0;
  job_entry* job = nullptr;
  const run_record* run = nullptr;

  bool operator<(const queue_place& other) const {
    return std::tie(part, order) < std::tie(other.part, other.order);
  }
};

std::vector<queue_place> places_of(std::vector<job_entry>& jobs, const facts& known,
                                   const std::vector<waiting_job>& waiting) {
  std::unordered_map<job_id, std::size_t> turns(waiting.size());
  for (const waiting_job& next : waiting) turns.try_emplace(next.job, turns.size());
  std::map<std::pair<job_id, std::uint32_t>, const run_record*> runs;
  known.each_run([&](const run_record& run) {
    runs[{run.id.job, run.is_replica() ? run.id.attempt : 0}] = &run;
  });
  std::vector<queue_place> places;
  places.reserve(jobs.size());
  for (job_entry& job : jobs) {
    const auto run = runs.find({job.id, job.id >= first_service_id ? job.attempt : 0});
    if (job.ended) {
      places.push_back({queue_place::ended, job.id, &job});
    } else if (run != runs.end()) {
      places.push_back({queue_place::running, job.id, &job, run->second});
    } else if (const auto turn = turns.find(job.id); turn != turns.end()) {
      places.push_back({queue_place::waiting, turn->second, &job});
    } else {
      places.push_back({queue_place::held, job.id, &job});
    }
  }
  std::stable_sort(places.begin(), places.end());
  return places;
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

std::vector<queue_line> queue_lines(host& served, std::vector<job_entry> jobs, foresight ahead) {
  const facts known = served.scheduler().view();
  outlook future{served.scheduler(), ahead};
  const std::vector<waiting_job> waiting = future.waiting();
  std::vector<queue_line> lines;
  lines.reserve(jobs.size());
  for (const queue_place& place : places_of(jobs, known, waiting)) {
    queue_line& line = lines.emplace_back(queue_line{std::move(*place.job)});
    job_entry& job = line.job;
    line.label = line.is_replica() ? replica_label(job.name, job.attempt) : served.label(job.id);
    if (job.ended) continue;
    if (job.on_hold) line.why = cause::held;
    if (place.run != nullptr) add_run(line, known, *place.run);
    if (place.part == queue_place::waiting) {
      line.why = waiting[place.order].why;
      line.expected_start = waiting[place.order].expected_start;
      if (!line.expected_start && line.why != cause::held) line.not_before = future.not_before();
    }
    if (job.state.empty()) job.state = to_string(job_state::waiting);
  }
  return lines;
}

}  // namespace allot::runtime
