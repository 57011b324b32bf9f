// Brings the scheduler's queue into step with the jobs that wait in Slurm.

#include <fmt/core.h>

#include "slurm/bridge.hpp"
#include "slurm/dependencies.hpp"
#include "slurm/replicas.hpp"
#include "slurm/task.hpp"

namespace allot::runtime::slurm {
namespace {

/// Slurm takes one message for each record, so a long queue gets its reasons over several cycles.
constexpr std::size_t reasons_each_cycle = 50;

/// How long a job keeps off nodes where Slurm did not start it, once it may try again.
constexpr duration shun_time = std::chrono::seconds{10};

/// Whether the job is on allot's hold, as it must be before the scheduler hears of it.
bool is_on_hold(const job_line& line) { return line.held && mark_of(line) == mark_kind::waiting; }

/// Whether a hold that allot finds is somebody's own wish, and must outlast allot's.
bool is_persons_hold(const job_line& line, instant now) {
  if (mark_of(line) == mark_kind::none) return line.held;
  // Slurm keeps this reason until the next release, but the delay shows that the requeue is new.
  const bool requeued = line.reason == "job requeued in held state" && line.eligible > now;
  return mark_of(line) == mark_kind::released && line.held &&
         (requeued || line.state == "SPECIAL_EXIT");
}

}  // namespace

void bridge::follow_queue() {
  std::map<std::uint32_t, int> tasks_going;
  for (const auto& [id, job] : jobs_) {
    if (job.run && job.line != nullptr) ++tasks_going[job.line->array];
  }
  for (auto& [id, job] : jobs_) {
    if (job.run || job.line == nullptr) continue;
    const job_line& line = *job.line;
    // In shadow, a job that Slurm has only just started is first tried as one that waits.
    const bool waits = job.is_at(stage::pending) || (options_.shadow && is_unbooked(job));
    if (!waits || !is_ours(line)) {
      withdraw(id, job);
      continue;
    }
    job.note = obstacle(id, job);
    const int throttle = line.array != 0 ? throttles_[line.array] : 0;
    if (job.note.empty() && throttle > 0 && tasks_going[line.array]++ >= throttle) {
      job.note = fmt::format("its array runs {} at a time", throttle);
    }
    if (job.note.empty()) {
      enqueue(id, job);
    } else {
      withdraw(id, job);
    }
  }
}

/// Why the job must neither rank nor reserve for now, if it must not.
std::string bridge::obstacle(job_id id, tracked_job& job) {
  const job_line& line = *job.line;
  if (line.stage != stage::pending) return "";
  if (now_ > job.retry_at + shun_time) job.shunned.clear();
  if (now_ < job.retry_at) {
    return fmt::format("Slurm did not start it ({}), so it will be tried again", job.stall_reason);
  }
  if (line.comment == replica_comment) return "it is a replica that no service needs";
  if (!options_.shadow && !is_on_hold(line)) return "it is being put on hold";

  std::string found;
  if (holder_of(line) == holder::administrator) {
    found = "an administrator holds it";
  } else if (holder_of(line) == holder::owner || (options_.shadow && line.held)) {
    found = "its owner holds it, until scontrol release";
  } else if (!line.dependency.empty() && !dependency_met(id, jobs_, now_)) {
    found = "it waits for a dependency";
  } else if (line.eligible > now_) {
    found = line.was_requeued ? "Slurm delays it after its requeue" : "it waits for its begin time";
  }
  // A job's age counts from when it first could run.
  if (!found.empty() && !line.was_requeued) job.past.since = now_;
  if (found.empty() && !fit_.has_nodes(id)) {
    found = "too few nodes suit its constraints, CPUs and memory, outside reservations";
  }
  return found;
}

void bridge::enqueue(job_id id, tracked_job& job) {
  const allot::job<fields> request = request_for(id, *job.line);
  const bool answered = !job.refusal.empty() || engine_->view().find(id) != nullptr;
  if (!answered || !job.asked || !same_request(*job.asked, request)) {
    withdraw(id, job);
    job.asked = request;
    job.refusal = requests_.objection(*job.line, request);
    if (job.refusal.empty()) job.refusal = engine_->adopt(now_, request, job.past).message;
  }
  if (!job.refusal.empty()) job.note = "refused: " + job.refusal;
}

void bridge::withdraw(job_id id, tracked_job& job) {
  job.asked.reset();
  job.refusal.clear();
  if (engine_->view().find(id) != nullptr) static_cast<void>(engine_->cancel(now_, id));
}

void bridge::order_holds() {
  for (const job_line& line : seen_.jobs) {
    if (line.stage != stage::pending || line.comment == replica_comment) continue;
    if (line.tasks.size() <= 1 && jobs_.at(ids_of(line).at(0)).run) continue;
    if (!is_ours(line)) {
      // It has moved to another partition, or has given up its GPUs.
      if (mark_of(line) != mark_kind::none) orders_.push_back(hand_back(line));
    } else if (!is_on_hold(line)) {
      orders_.push_back(hold(line, "new", is_persons_hold(line, now_)));
      expects_news_ = true;
    }
  }
}

void bridge::order_reasons() {
  for (const waiting_job& next : engine_->waiting(false)) {
    if (const auto found = jobs_.find(next.job); found != jobs_.end()) found->second.why = next.why;
  }
  std::map<std::string, std::vector<std::string>> labels;
  std::size_t count = 0;
  for (const job_line& line : seen_.jobs) {
    if (line.stage != stage::pending || !is_on_hold(line) || !is_ours(line)) continue;
    // A reason also holds, so none may go to a record with a task that is being released.
    const std::vector<job_id> ids = ids_of(line);
    if (std::any_of(ids.begin(), ids.end(), [&](job_id id) { return jobs_.at(id).run; })) continue;
    tracked_job& job = jobs_.at(ids.at(0));
    const std::string reason{job.note.empty() ? wait_words(job.why) : job.note};
    if (line.admin_comment == waiting_mark(reason)) continue;
    // Causes come and go as jobs end, so the longer a job has waited, the less often it is told.
    const duration pause =
        std::min<duration>((now_ - line.submitted) / 10, std::chrono::minutes{5});
    if (line.admin_comment != new_job_mark && now_ - job.shown_at < pause) continue;
    job.shown_at = now_;
    labels[reason].push_back(label_of(line));
    if (++count == reasons_each_cycle) break;
  }
  for (const auto& [reason, records] : labels) orders_.push_back(show_reason(records, reason));
}

}  // namespace allot::runtime::slurm
