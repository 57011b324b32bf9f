#include "hosts/slurm/run_tracker.hpp"

#include <fmt/core.h>

namespace allot::runtime::slurm {
namespace {

using std::chrono::seconds;

/// How long Slurm has to act on a release, and how often it may refuse one.
constexpr duration start_patience = seconds{15};
constexpr int most_refusals = 3;

const run_record* record_of(const facts& view, run_id id, const block& gpus) {
  const run_record* found = nullptr;
  view.each_holder(gpus, [&](const run_record& run) {
    if (run.is_replica() ? run.id == id : run.id.job == id.job) found = &run;
  });
  return found;
}

}  // namespace

void run_tracker::settle_runs() {
  for (auto next = site_.jobs.begin(); next != site_.jobs.end();) {
    auto& [id, job] = *next;
    settle(id, job);
    if (job.line != nullptr) {
      log_.charge_if_unseen(id, *job.line);
      ++next;
    } else {
      queue_.forget(id);
      next = site_.jobs.erase(next);
    }
  }
}

void run_tracker::settle(job_id id, tracked_job& job) {
  const bool holds_gpus = job.is_at(stage::running) || job.is_at(stage::completing);
  if (!holds_gpus) site_.nodes.set_borrowed(std::exchange(job.borrowed, {}), false);
  if (!job.run) return;
  const live_run& run = *job.run;
  if (!run.is_starting()) {
    const bool ran_again = job.is_at(stage::running) && job.line->start != run.slurm_start;
    if (!holds_gpus || ran_again) end_run(id, job);
  } else if (!job.is_at(stage::pending)) {
    // If it has come and gone between two snapshots, it is charged by Slurm's times.
    if (!holds_gpus) revoke(job);
  } else if (!site_.is_ours(*job.line) || holder_of(*job.line) != holder::nobody ||
             (run.released && job.line->eligible > site_.now)) {
    revoke(job);
  } else if (run.refusals >= most_refusals ||
             (run.released && (job.line->held || is_lasting(job.line->reason))) ||
             site_.now - run.released.value_or(site_.now) >
                 start_patience + site_.seen.settings.scheduling_delay) {
    queue_.back_off(id, run.released ? job.line->reason : run.last_refusal);
    revoke(job);
  }
}

void run_tracker::end_run(job_id id, tracked_job& job) {
  const live_run run = *std::exchange(job.run, std::nullopt);
  const bool is_over =
      job.line == nullptr || (job.is_at(stage::ended) && !awaits_requeue(*job.line));
  outcome result = is_over ? outcome::completed : outcome::lost;
  if (run.notice && (!is_over || job.replica)) result = outcome::preempted;
  if (job.replica && !run.notice) replicas_.pause(run.id.job, site_.now);
  static_cast<void>(site_.scheduler->released(site_.now, run.id, result));
  if (const job_record* again = site_.scheduler->view().find(id)) {
    job.past.since = again->since;
    job.past.worked = again->worked;
  }
  run_row& row = log_.edit(id, run.slurm_start.value_or(instant{}));
  row.ended = site_.now;
  row.since = job.past.since;
}

void run_tracker::revoke(tracked_job& job) {
  const live_run run = *std::exchange(job.run, std::nullopt);
  static_cast<void>(site_.scheduler->released(site_.now, run.id, outcome::never_started));
  if (job.replica && !job.is_at(stage::running)) replicas_.pause(run.id.job, site_.now);
}

void run_tracker::overtake(job_id id, tracked_job& job) {
  if (job.run.value().boosted && job.is_at(stage::pending)) queue_.back_off(id, job.line->reason);
  revoke(job);
}

/// Only an administrator can raise a limit, so the new one holds even above `max_time_limit`.
duration run_tracker::assured_under(const job_line& line, const run_row& row) const {
  return line.limit.value_or(std::max(row.assured.value_or(duration{}),
                                      site_.config.setup.options.time_slice.max_time_limit));
}

/// The scheduler cannot change a run's terms, so it forgets the run, to adopt it anew.
void run_tracker::follow_limit(job_id id, tracked_job& job) {
  if (!job.is_at(stage::running) || !job.run || job.run->signalled || job.run->is_starting())
    return;
  const job_line& line = *job.line;
  const run_row* row = log_.find(id, line.start);
  const job_record* record = site_.scheduler->view().find(id);
  if (!runs_to_its_end(row) || record == nullptr || !line.granted) return;
  if (record->limit.length == line.limit.value_or(duration{})) return;
  if (!line.limit && !site_.options.shadow && !site_.must_leave_alone(job)) {
    site_.orders.push_back(
        notify(line, fmt::format("with no time limit, allot may end this job after {}",
                                 to_string(assured_under(line, *row)))));
  }
  revoke(job);
  queue_.withdraw(id);
  --job.past.attempts;
}

/// Every run is entered with the time and the GPUs that Slurm gave it, so a start that allot chose
/// is first taken back. That way no wait for Slurm counts against a job's protection.
void run_tracker::adopt_runs() {
  std::vector<std::pair<job_id, std::optional<live_run>>> found;
  for (auto& [id, job] : site_.jobs) {
    follow_limit(id, job);
    if (!site_.awaits_adoption(job)) continue;
    found.emplace_back(id, job.run);
    if (job.run) revoke(job);
  }
  for (const auto& [id, planned] : found) adopt(id, site_.jobs.at(id), planned);
}

/// Starts that are still to come give way to a job that already runs.
std::optional<block> run_tracker::make_room(job_id id, const block& granted, const block& chosen) {
  if (auto booked = site_.nodes.book(site_.scheduler->view(), id, granted, chosen)) return booked;
  const auto shares_node = [&](const live_run& run) {
    return run.is_starting() && std::ranges::any_of(granted, [&](const slice& part) {
             return run.gpus.on(part.node) != 0;
           });
  };
  for (auto& [other_id, other] : site_.jobs) {
    if (other.run && shares_node(*other.run)) revoke(other);
  }
  replicas_.revoke_if(shares_node);
  return site_.nodes.book(site_.scheduler->view(), id, granted, chosen);
}

void run_tracker::adopt(job_id id, tracked_job& job, const std::optional<live_run>& planned) {
  const job_line& line = *job.line;
  const std::optional<block> gpus =
      make_room(id, site_.nodes.as_block(*line.granted), planned ? planned->gpus : block{});
  // A job that is completing can seem to be in the way, but not for long.
  if (!gpus) return;

  // Slurm rounds its times down, and protection must not end early.
  found_run found{.gpus = *gpus, .started = std::min(line.start + seconds{1}, site_.now)};
  const run_row* before = log_.find(id, line.start);
  if (before != nullptr) {
    found.funded = before->ended ? site_.now : before->funded;
    found.started = std::min(found.started, found.funded.value_or(never));
  } else if (planned ? planned->funded : line.admin_comment != immediate_mark) {
    found.funded = found.started;
  }
  const std::optional<instant> signalled = before != nullptr ? before->signalled : std::nullopt;
  if (signalled || mark_of(line) == mark_kind::interrupted) {
    found.deadline = signalled.value_or(site_.now) + site_.padded_setup().options.time_slice.grace;
  }
  const std::optional<run_id> run =
      planned || site_.is_ours(line) ? tell_scheduler(id, job, found, planned) : std::nullopt;
  const facts view = site_.scheduler->view();
  const run_record* record = run ? record_of(view, *run, *gpus) : nullptr;
  if (record == nullptr) {
    queue_.withdraw(id);
    return site_.nodes.set_borrowed(job.borrowed = *gpus, true);
  }

  job.run = {.id = record->id, .gpus = *gpus, .slurm_start = line.start, .signalled = signalled};
  if (found.deadline) job.run->notice = cause::none;
  ++job.past.attempts;
  queue_.started(id);
  const job_record& terms = view[record->job];
  const bool is_assured = terms.limit.protects() || runs_to_its_end(before) ||
                          (site_.must_leave_alone(job) && line.limit);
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
         .port = job.replica ? job.replica->port : 0,
         .assured = is_assured ? terms.min_runtime : duration{}};
}

/// Gives the run to the scheduler, as a replica if it is one that is still wanted.
std::optional<run_id> run_tracker::tell_scheduler(job_id id, tracked_job& job,
                                                  const found_run& found,
                                                  const std::optional<live_run>& planned) {
  std::optional<run_id> replica;
  if (planned && job.replica) replica = planned->id;
  const run_row* before = log_.find(id, job.line->start);
  if (const auto which =
          before != nullptr ? site_.config.find_service(before->service) : std::nullopt) {
    replica = run_id{first_service_id + *which, before->attempt};
    job.replica = replica_role{.service = before->service, .port = before->port};
  }
  if (replica && site_.scheduler->adopt_replica(site_.now, *replica, found)) return replica;
  job.replica.reset();

  // Slurm may have given it other GPUs, CPUs or memory than were foreseen, as with --exclusive.
  allot::job<fields> request = site_.request_for(id, *job.line);
  request.gpus = found.gpus.count();
  request.nodes = 0;
  if (site_.must_leave_alone(job)) {
    queue_.withdraw(id);
    request.resumable = false;
    if (job.line->limit) request.min_runtime = job.line->limit;
  } else if (runs_to_its_end(before)) {
    request.min_runtime = assured_under(*job.line, *before);
  } else if (before != nullptr && before->assured) {
    // A run that started unprotected by its limit stays so, or it could outstay a reservation.
    request.time_limit.reset();
  }
  const job_record* waiting = site_.scheduler->view().find(id);
  if (waiting != nullptr &&
      (waiting->size.gpus != request.gpus ||
       waiting->per_gpu != detail::share_of(request.cpus, request.memory_gib, request.gpus)))
    queue_.withdraw(id);
  job_past past = job.past;
  ++past.attempts;
  past.run = found;
  if (!site_.scheduler->adopt(site_.now, request, past)) return std::nullopt;
  return run_id{id, 0};
}

}  // namespace allot::runtime::slurm
