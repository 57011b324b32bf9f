// Brings the scheduler's runs into step with the jobs that Slurm runs.

#include <fmt/format.h>

#include "cli/command.hpp"
#include "formats/text.hpp"
#include "slurm/bridge.hpp"
#include "slurm/replicas.hpp"
#include "slurm/task.hpp"

namespace allot::runtime::slurm {
namespace {

using std::chrono::seconds;

/// How long Slurm has to act on a release, and how often it may refuse one.
constexpr duration start_patience = seconds{15};
constexpr int most_refusals = 3;

/// The pause after a job's first stall. It doubles with each, up to about ten minutes.
constexpr duration first_pause = seconds{5};
constexpr int most_doublings = 7;

const run_record* record_of(const facts& view, run_id id, const block& gpus) {
  const run_record* found = nullptr;
  view.each_holder(gpus, [&](const run_record& run) {
    if (run.is_replica() ? run.id == id : run.id.job == id.job) found = &run;
  });
  return found;
}

}  // namespace

void bridge::settle_runs() {
  for (auto next = jobs_.begin(); next != jobs_.end();) {
    auto& [id, job] = *next;
    settle(id, job);
    if (job.line != nullptr) {
      charge_if_unseen(id, *job.line);
      ++next;
    } else {
      withdraw(id, job);
      next = jobs_.erase(next);
    }
  }
}

void bridge::settle(job_id id, tracked_job& job) {
  const bool holds_gpus = job.is_at(stage::running) || job.is_at(stage::completing);
  if (!holds_gpus) nodes_.set_borrowed(std::exchange(job.borrowed, {}), false);
  if (!job.run) return;
  const live_run& run = *job.run;
  if (!run.is_starting()) {
    const bool ran_again = job.is_at(stage::running) && job.line->start != run.slurm_start;
    if (!holds_gpus || ran_again) end_run(id, job);
  } else if (!job.is_at(stage::pending)) {
    // If it has come and gone between two snapshots, it is charged by Slurm's times.
    if (!holds_gpus) revoke(job);
  } else if (!is_ours(*job.line) || holder_of(*job.line) != holder::nobody ||
             (run.released && job.line->eligible > now_)) {
    revoke(job);
  } else if (run.refusals >= most_refusals || now_ - run.released.value_or(now_) > start_patience) {
    stall(id, job);
  }
}

void bridge::end_run(job_id id, tracked_job& job) {
  const live_run run = *std::exchange(job.run, std::nullopt);
  const bool is_over =
      job.line == nullptr || (job.is_at(stage::ended) && !awaits_requeue(*job.line));
  outcome result = is_over ? outcome::completed : outcome::lost;
  if (run.notice && (!is_over || job.replica)) result = outcome::preempted;
  if (job.replica && !run.notice) relaunch_at_[run.id.job] = now_ + relaunch_pause;
  static_cast<void>(engine_->released(now_, run.id, result));
  if (const job_record* again = engine_->view().find(id)) {
    job.past.since = again->since;
    job.past.worked = again->worked;
  }
  run_row& row = log_.edit(id, run.slurm_start.value_or(instant{}));
  row.ended = now_;
  row.since = job.past.since;
}

/// Takes back a start that Slurm has not acted on. The job keeps its turn, and pays nothing.
void bridge::revoke(tracked_job& job) {
  const live_run run = *std::exchange(job.run, std::nullopt);
  static_cast<void>(engine_->released(now_, run.id, outcome::never_started));
  if (job.replica && !job.is_at(stage::running)) relaunch_at_[run.id.job] = now_ + relaunch_pause;
}

void bridge::stall(job_id id, tracked_job& job) {
  if (job.run->released) job.stall_reason = job.line->reason;
  job.shunned = nodes_.names_of(job.run->gpus);
  job.retry_at = now_ + first_pause * (1 << std::min(job.stalls++, most_doublings));
  tell(printable(fmt::format("Slurm did not start job {} on {}: {}", label_of(id),
                             fmt::join(job.shunned, ","), job.stall_reason)));
  revoke(job);
}

bool bridge::is_unbooked(const tracked_job& job) const {
  return job.is_at(stage::running) && job.line->granted && job.borrowed.empty() &&
         (!job.run || job.run->is_starting()) && !nodes_.as_block(*job.line->granted).empty();
}

/// Every run is entered with the time and the GPUs that Slurm gave it, so a start that allot chose
/// is first taken back. That way no wait for Slurm counts against a job's protection.
void bridge::adopt_runs() {
  std::vector<std::pair<job_id, std::optional<live_run>>> found;
  for (auto& [id, job] : jobs_) {
    if (!is_unbooked(job)) continue;
    found.emplace_back(id, job.run);
    if (job.run) revoke(job);
  }
  for (const auto& [id, planned] : found) adopt(id, jobs_.at(id), planned);
}

/// Starts that are still to come give way to a job that already runs.
std::optional<block> bridge::make_room(job_id id, const block& granted, const block& chosen) {
  if (auto booked = nodes_.book(engine_->view(), id, granted, chosen)) return booked;
  const auto shares_node = [&](const live_run& run) {
    return run.is_starting() && std::any_of(granted.begin(), granted.end(), [&](const slice& part) {
             return run.gpus.on(part.node) != 0;
           });
  };
  for (auto& [other_id, other] : jobs_) {
    if (other.run && shares_node(*other.run)) revoke(other);
  }
  std::erase_if(new_replicas_, [&](const new_replica& replica) {
    return shares_node(replica.run) &&
           engine_->released(now_, replica.run.id, outcome::never_started).ok();
  });
  return nodes_.book(engine_->view(), id, granted, chosen);
}

void bridge::adopt(job_id id, tracked_job& job, const std::optional<live_run>& planned) {
  const job_line& line = *job.line;
  const std::optional<block> gpus =
      make_room(id, nodes_.as_block(*line.granted), planned ? planned->gpus : block{});
  // A job that is completing can seem to be in the way, but not for long.
  if (!gpus) return;

  // Slurm rounds its times down, and protection must not end early.
  found_run found{.gpus = *gpus, .started = std::min(line.start + seconds{1}, now_)};
  const run_row* before = log_.find(id, line.start);
  if (before != nullptr) {
    found.funded = before->ended ? now_ : before->funded;
    found.started = std::min(found.started, found.funded.value_or(never));
  } else if (!planned || planned->funded) {
    found.funded = found.started;
  }
  const std::optional<instant> signalled = before != nullptr ? before->signalled : std::nullopt;
  if (signalled || mark_of(line) == mark_kind::interrupted) {
    found.deadline = signalled.value_or(now_) + padded_setup().options.time_slice.grace;
  }
  const std::optional<run_id> run =
      planned || is_ours(line) ? enrol(id, job, found, planned) : std::nullopt;
  const facts view = engine_->view();
  const run_record* record = run ? record_of(view, *run, *gpus) : nullptr;
  if (record == nullptr) {
    withdraw(id, job);
    return nodes_.set_borrowed(job.borrowed = *gpus, true);
  }

  job.run = {.id = record->id, .gpus = *gpus, .slurm_start = line.start, .signalled = signalled};
  if (found.deadline) job.run->notice = cause::none;
  ++job.past.attempts;
  job.stalls = 0;
  job.shunned.clear();
  run_row& row = log_.edit(id, line.start);
  row = {.job = id,
         .slurm_start = line.start,
         .account = view.accounts().name(record->account),
         .user = line.user,
         .gpus = static_cast<double>(record->rate) / cost_scale,
         .funded = record->is_funded() ? std::optional{record->funded_at} : std::nullopt,
         .since = job.past.since,
         .signalled = signalled,
         .service = job.replica ? job.replica->service : "",
         .attempt = record->id.attempt,
         .port = job.replica ? job.replica->port : 0};
}

/// Gives the run to the scheduler, as a replica if it is one that is still wanted.
std::optional<run_id> bridge::enrol(job_id id, tracked_job& job, const found_run& found,
                                    const std::optional<live_run>& planned) {
  std::optional<run_id> replica;
  if (planned && job.replica) replica = planned->id;
  const std::vector<service_program>& services = config_.options.services;
  const run_row* before = log_.find(id, job.line->start);
  for (std::size_t which = 0; before != nullptr && which < services.size(); ++which) {
    if (services[which].name != before->service) continue;
    replica = run_id{first_service_id + which, before->attempt};
    job.replica = replica_role{before->service, before->port};
  }
  if (replica && engine_->adopt_replica(now_, *replica, found)) return replica;
  job.replica.reset();

  // Slurm may have given it other GPUs than were foreseen, as with --exclusive.
  allot::job<fields> request = request_for(id, *job.line);
  request.gpus = found.gpus.count();
  request.nodes = 0;
  const job_record* waiting = engine_->view().find(id);
  if (waiting != nullptr && waiting->size.gpus != request.gpus) withdraw(id, job);
  job_past past = job.past;
  ++past.attempts;
  past.run = found;
  if (!engine_->adopt(now_, request, past)) return std::nullopt;
  return run_id{id, 0};
}

}  // namespace allot::runtime::slurm
