// Turns the scheduler's decisions into orders or, in shadow, into notes.

#include <fmt/format.h>

#include "cli/command.hpp"
#include "formats/text.hpp"
#include "slurm/bridge.hpp"
#include "slurm/notation.hpp"
#include "slurm/replicas.hpp"
#include "slurm/task.hpp"

namespace allot::runtime::slurm {
namespace {

std::string comma_list(const std::vector<std::string>& names) {
  return fmt::format("{}", fmt::join(names, ","));
}

}  // namespace

void bridge::decide() {
  const std::span<const decision> made = engine_->decide(now_);
  std::vector<decision> decisions{made.begin(), made.end()};
  for (const decision& next : decisions) accept(next);
  // The scheduler has only judged what would come free. Where that was too much, the last yields.
  std::reverse(decisions.begin(), decisions.end());
  for (const decision& next : decisions) {
    if (next.what != action::start || next.is_replica()) continue;
    tracked_job& job = jobs_.at(next.run.job);
    if (job.run && !fit_.has_room(engine_->view(), next.run.job, next.gpus)) revoke(job);
  }
}

void bridge::accept(const decision& next) {
  auto found = jobs_.find(next.run.job);
  if (next.is_replica()) {
    found = std::find_if(jobs_.begin(), jobs_.end(), [&](const auto& entry) {
      return entry.second.run && entry.second.run->id == next.run;
    });
    if (found == jobs_.end()) return accept_for_replica(next);
  }
  if (found == jobs_.end()) return;
  auto& [id, job] = *found;
  if (next.what == action::start) {
    job.run = {.id = next.run, .gpus = next.gpus, .funded = next.funded};
  } else if (!job.run) {
    return;
  } else if (next.what == action::fund) {
    job.run->funded = true;
    if (job.run->slurm_start) log_.edit(id, *job.run->slurm_start).funded = now_;
  } else if (job.run->is_starting()) {
    revoke(job);
  } else {
    job.run->notice = next.why;
  }
}

void bridge::accept_for_replica(const decision& next) {
  if (next.what == action::preempt) {
    std::erase_if(new_replicas_, [&](const new_replica& old) { return old.run.id == next.run; });
    static_cast<void>(engine_->released(now_, next.run, outcome::never_started));
  }
  if (next.what != action::start) return;
  std::set<int> taken;
  for (const new_replica& other : new_replicas_) taken.insert(other.role.port);
  for (const auto& [id, job] : jobs_) {
    if (job.replica && !job.is_at(stage::ended)) taken.insert(job.replica->port);
  }
  int port = first_replica_port;
  while (taken.contains(port)) ++port;
  new_replicas_.push_back({{.id = next.run, .gpus = next.gpus, .funded = next.funded},
                           {config_.options.services.at(service_number(next.run.job)).name, port}});
}

void bridge::order_runs() {
  expects_news_ = false;
  for (auto& [id, job] : jobs_) {
    const job_line& line = *job.line;
    const bool is_live = line.stage == stage::pending || line.stage == stage::running;
    if (is_live && line.comment == replica_comment && is_ours(line) && !(job.run && job.replica)) {
      orders_.push_back(cancel(id));
    } else if (job.run && job.run->notice) {
      order_stop(id, job);
    } else if (awaits_requeue(line) && is_ours(line)) {
      orders_.push_back(requeue(id));
    }
  }
  for (const new_replica& replica : new_replicas_) {
    if (now_ >= relaunch_at_[replica.run.id.job]) order_replica(replica);
  }
  for (auto& [id, job] : jobs_) {
    if (!job.run || !job.run->is_starting()) continue;
    expects_news_ = true;
    if (job.is_at(stage::pending)) order_release(id, job);
  }
  expects_news_ |= !orders_.empty();
}

void bridge::order_release(job_id id, tracked_job& job) {
  if (job.run->released) {
    // Slurm gives a reason once it has looked at the job, and passed it over.
    if (job.run->hurried || job.line->held || job.line->reason == "None") return;
    orders_.push_back(hurry(id));
    orders_.back().done = [&job](const command_result& result, instant /*now*/) {
      job.run->hurried = succeeded(result);
    };
    return;
  }
  orders_.push_back(release(id, *job.line, nodes_.names_of(job.run->gpus)));
  orders_.back().done = [&job](const command_result& result, instant now) {
    if (succeeded(result)) {
      job.run->released = now;
    } else {
      ++job.run->refusals;
      job.stall_reason =
          result.timed_out ? "no answer" : result.err.substr(0, result.err.find('\n'));
    }
  };
}

void bridge::order_stop(job_id id, tracked_job& job) {
  if (!job.is_at(stage::running)) return;
  live_run& run = *job.run;
  const job_record* record = engine_->view().find(id);
  const bool comes_back = record != nullptr && record->resumable;
  const duration grace = config_.setup.options.time_slice.grace;
  if (run.signalled) {
    if (now_ >= *run.signalled + grace) orders_.push_back(comes_back ? requeue(id) : cancel(id));
    return;
  }
  const std::string_view why = to_string(run.notice.value_or(cause::none));
  orders_.push_back(
      notify(*job.line, fmt::format("allot needs this job's GPUs ({}), and will {} it within {}",
                                    why, comes_back ? "requeue" : "cancel", to_string(grace))));
  order notice = give_notice(id, *job.line, why, comes_back);
  notice.done = [this, id, why, &run](const command_result& result, instant now) {
    if (!succeeded(result)) return;
    log_.edit(id, run.slurm_start.value_or(instant{})).signalled = run.signalled = now;
    tell(fmt::format("gave job {} notice: {}", label_of(id), why));
  };
  if (notice.steps.empty()) return notice.done({}, now_);
  orders_.push_back(std::move(notice));
}

void bridge::order_replica(const new_replica& replica) {
  const replica_job wanted{options_.partition, options_.script_file,
                           nodes_.names_of(replica.run.gpus), replica.run.gpus.count(),
                           replica.role.port};
  const auto submitted = [this, replica](const command_result& result, instant now) {
    std::erase_if(new_replicas_,
                  [&](const new_replica& old) { return old.run.id == replica.run.id; });
    if (const std::int64_t id = leading_number(result.out); succeeded(result) && id > 0) {
      tracked_job& job = jobs_[static_cast<job_id>(id)];
      job.past.since = now;
      job.run = replica.run;
      job.replica = replica.role;
    } else {
      static_cast<void>(engine_->released(now, replica.run.id, outcome::never_started));
      relaunch_at_[replica.run.id.job] = now + relaunch_pause;
    }
  };
  orders_.push_back(
      {{submit_replica(config_, service_number(replica.run.id.job), wanted)}, submitted});
}

/// Asks a copy of the scheduler what it would do now, from the state that Slurm has really made.
void bridge::imagine() {
  if (is_first_cycle_) adopt_runs();
  nodes_.tell_health(now_, *engine_);
  fit_.refresh(now_, engine_->view());
  follow_queue();
  const std::unique_ptr<any_scheduler> trial = engine_->copy();
  const std::span<const decision> decisions = trial->decide(now_);
  const facts view = trial->view();
  const auto name_of = [&](job_id id) {
    return id < first_service_id ? "job " + label_of(id)
                                 : config_.options.services.at(service_number(id)).name;
  };
  const auto would_start = [&](job_id id, instant time, const block& gpus) {
    shadow_.would_start(id, *jobs_.at(id).line, time, comma_list(nodes_.names_of(gpus)));
  };
  try {
    for (const decision& next : decisions) {
      const job_id id = next.run.job;
      if (next.is_replica()) continue;
      if (next.what == action::start) would_start(id, now_, next.gpus);
      if (next.what != action::preempt) continue;
      const std::optional<job_id> winner = view.find(id)->interrupted.for_job;
      shadow_.would_interrupt(id, *jobs_.at(id).line, now_, to_string(next.why),
                              winner ? name_of(*winner) : "");
    }
    std::map<job_id, cause> causes;
    for (const waiting_job& next : trial->waiting(false)) causes[next.job] = next.why;
    for (const claim_handle claim : view.claims(claim_kind::hand_over)) {
      const job_id id = view[view[claim].job].id;
      would_start(id, now_ + config_.setup.options.time_slice.grace, view[claim].gpus);
      causes.erase(id);
    }
    for (const auto& [id, job] : jobs_) {
      const bool runs = is_unbooked(job) || (is_first_cycle_ && job.run);
      if (!runs || !is_ours(*job.line)) continue;
      const std::string why = causes.contains(id) ? std::string{to_string(causes[id])}
                              : job.run           ? ""
                                                  : job.note;
      shadow_.slurm_started(id, *job.line, comma_list(job.line->nodes), why);
    }
  } catch (const storage_error& failure) {
    storage_trouble_ = failure.what();
  }
}

}  // namespace allot::runtime::slurm
