#include "hosts/slurm/dispatcher.hpp"

#include <fmt/core.h>

#include "hosts/slurm/task.hpp"
#include "os/console.hpp"

namespace allot::runtime::slurm {

/// Slurm looks for jobs that are past their limits twice a minute.
constexpr duration slurm_timeout_delay = std::chrono::minutes{1};

void dispatcher::decide() {
  const std::span<const decision> made = site_.scheduler->decide(site_.now);
  const std::vector<decision> decisions{made.begin(), made.end()};
  for (const decision& next : decisions) accept(next);
  // The scheduler does not ask the filter again for GPUs that it has been handing over.
  for (const decision& next : decisions) {
    if (next.what != action::start || next.is_replica()) continue;
    tracked_job& job = site_.jobs.at(next.run.job);
    if (job.run && !site_.filter.permits(next.run.job, next.gpus)) runs_.revoke(job);
  }
}

void dispatcher::accept(const decision& next) {
  auto found = site_.jobs.find(next.run.job);
  if (next.is_replica()) {
    found = std::ranges::find_if(site_.jobs, [&](const auto& entry) {
      return entry.second.run && entry.second.run->id == next.run;
    });
    if (found == site_.jobs.end()) return replicas_.accept(next);
  }
  if (found == site_.jobs.end()) return;
  auto& [id, job] = *found;
  if (next.what == action::start) {
    job.run = {.id = next.run, .gpus = next.gpus, .funded = next.funded};
  } else if (!job.run) {
    return;
  } else if (next.what == action::fund) {
    job.run->funded = true;
    if (job.run->slurm_start) log_.edit(id, *job.run->slurm_start).funded = site_.now;
  } else if (job.run->is_starting()) {
    runs_.revoke(job);
  } else {
    job.run->notice = next.why;
  }
}

bool dispatcher::dispatch() {
  decide();
  for (auto& [id, job] : site_.jobs) {
    const job_line& line = *job.line;
    const bool is_live = line.stage == stage::pending || line.stage == stage::running;
    if (is_live && line.comment == replica_comment && site_.is_ours(line) &&
        !(job.run && job.replica)) {
      site_.orders.push_back(cancel(id));
    } else if (job.run && job.run->notice) {
      order_stop(id, job);
    } else if (awaits_requeue(line) && site_.is_ours(line)) {
      site_.orders.push_back(requeue(id));
    }
  }
  replicas_.order_submissions();
  bool any_starts = false;
  for (auto& [id, job] : site_.jobs) {
    if (!job.run || !job.run->is_starting()) continue;
    any_starts = true;
    if (job.is_at(stage::pending)) order_release(id, *job.run, *job.line);
  }
  return any_starts || !site_.orders.empty();
}

void dispatcher::order_release(job_id id, live_run& run, const job_line& line) {
  if (run.released) {
    // Slurm gives a reason once it has looked at the job, and passed it over.
    if (run.boosted || line.held || line.reason == "None") return;
    site_.orders.push_back(boost(id));
    site_.orders.back().done = [&run](const command_result& result, instant /*now*/) {
      run.boosted = succeeded(result);
    };
    return;
  }
  site_.orders.push_back(release(id, line, site_.nodes.names_of(run.gpus)));
  site_.orders.back().done = [&run](const command_result& result, instant now) {
    if (succeeded(result)) {
      run.released = now;
    } else {
      ++run.refusals;
      run.last_refusal =
          result.timed_out ? "no answer" : result.err.substr(0, result.err.find('\n'));
    }
  };
}

void dispatcher::order_stop(job_id id, tracked_job& job) {
  if (!job.is_at(stage::running)) return;
  // Notice would cut short what Slurm adds for a suspension, and hide that the job timed out.
  if (runs_to_its_end(log_.find(id, job.line->start)) && job.line->limit &&
      site_.now < job.line->end + slurm_timeout_delay)
    return;
  live_run& run = *job.run;
  const job_record* record = site_.scheduler->view().find(id);
  const bool comes_back = record != nullptr && record->resumable;
  const duration grace = site_.config.setup.options.time_slice.grace;
  if (run.signalled) {
    if (site_.now >= *run.signalled + grace)
      site_.orders.push_back(comes_back ? requeue(id) : cancel(id));
    return;
  }
  const std::string_view why = to_string(run.notice.value_or(cause::none));
  site_.orders.push_back(
      notify(*job.line, fmt::format("allot needs this job's GPUs ({}), and will {} it within {}",
                                    why, comes_back ? "requeue" : "cancel", to_string(grace))));
  order notice = give_notice(id, *job.line, why, comes_back);
  notice.done = [this, id, why, &job, &run](const command_result& result, instant now) {
    if (!succeeded(result)) return;
    // Stored now, since the run may end while no daemon runs.
    detail::count_run(job.past, outcome::preempted, {}, run.notice.value_or(cause::none), now);
    run_row& row = log_.edit(id, run.slurm_start.value_or(instant{}));
    row.since = job.past.since;
    row.signalled = run.signalled = now;
    tell(fmt::format("gave job {} notice: {}", label_of(id), why));
  };
  if (notice.steps.empty()) return notice.done({}, site_.now);
  site_.orders.push_back(std::move(notice));
}

}  // namespace allot::runtime::slurm
