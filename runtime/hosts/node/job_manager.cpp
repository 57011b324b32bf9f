#include "hosts/node/job_manager.hpp"

#include <fmt/core.h>

#include "daemon/event_log.hpp"

namespace allot::runtime {

void job_manager::load() {
  std::map<std::int64_t, std::shared_ptr<submission>> loaded;
  for (const stored_job& row : node_.store.open_jobs()) {
    std::shared_ptr<submission>& terms = loaded[row.submission];
    if (!terms) terms = std::make_shared<submission>(node_.store.submission(row.submission));
    keep(row, terms);
  }
  for (const auto& [id, terms] : loaded) await_earlier(terms);
}

void job_manager::keep(const stored_job& row, const std::shared_ptr<submission>& terms) {
  terms->jobs.insert(row.id);
  jobs_[row.id] = {row, terms};
  ++counts_[terms->row.uid];
}

live_job* job_manager::find(job_id id) {
  const auto found = jobs_.find(id);
  return found == jobs_.end() || found->second.row.end ? nullptr : &found->second;
}

void job_manager::add(const new_submission& given) {
  const auto terms = std::make_shared<submission>(given.terms);
  for (const stored_job& row : given.jobs) keep(row, terms);
  await_earlier(terms);
  settle_dependents();
  for (const stored_job& row : given.jobs) queue(jobs_[row.id]);
  node_.wake();
}

void job_manager::queue_all() {
  recovered_ = true;
  for (auto& [id, job] : jobs_) queue(job);
  settle_dependents();
}

void job_manager::queue(live_job& job) {
  const stored_job& row = job.row;
  if (!recovered_ || row.end || job.run != nullptr) return;
  if (node_.scheduler->view().find(row.id) != nullptr) return;
  if (!row.cancelled.empty()) return end(job, {"cancelled", 1, row.cancelled});
  if (row.hold || !job.terms->after.empty() || (job.terms->attached && !job.attached)) return;
  job.refusal.clear();
  if (!slots_.take(*job.terms, row.id)) return;
  job.refusal =
      node_.scheduler->adopt(wall_time(), job.terms->request_for(row.id), past_of(row)).message;
  node_.wake();
}

void job_manager::free_slot(const live_job& job) {
  slots_.leave(*job.terms, job.row.id);
  while (const auto next = slots_.call_next(*job.terms)) queue(jobs_.at(*next));
}

void job_manager::end(live_job& job, job_end how) {
  const job_id id = job.row.id;
  ++ends_[how.state];
  fresh_ends_.emplace_back(id, how.exit_code == 0);
  job.row.end = std::move(how);
  --counts_[job.terms->row.uid];
  announce(job_event::end, job, job.row.end->note);
  free_slot(job);
  node_.store.later([this, id] { node_.store.save(jobs_.at(id).row); },
                    [this, id] { jobs_.erase(id); });
  job.watchers.answer();
  job.attached.reset();
  node_.logs.expect_more();
  node_.wake();
}

std::optional<run_id> job_manager::adopt(live_run& run, const found_run& found) {
  const live_job& job = jobs_.at(run.row.job);
  allot::job<fields> request = job.terms->request_for(job.row.id);
  pass_on_limit(job, run);
  // What the run was promised stands, whatever the config now says.
  if (run.row.protecting_limit) request.min_runtime = run.row.protecting_limit;
  const status adopted = node_.scheduler->adopt(
      wall_time(), request, {job.row.since, run.row.attempt, job.row.worked, found});
  if (adopted) return run_id{job.row.id, run.row.attempt};
  tell(adopted.message + "; it goes on outside the schedule");
  return std::nullopt;
}

void job_manager::began(live_run& run) {
  live_job& job = jobs_.at(run.row.job);
  job.run = &run;
  slots_.take(*job.terms, job.row.id, true);
  watch_notice(job);
  if (recovered_)
    announce(job_event::start, job, run.row.funded ? "it is funded" : "it is unfunded");
  if (run.has_notice) note_notice(job, run.link.value().report().value_or(run_report{}).notice);
  if (!job.row.cancelled.empty()) stop(job);
  on_change(job);
}

outcome job_manager::ended(const live_run& run, const run_report& report) {
  live_job& job = jobs_.at(run.row.job);
  stored_job& row = job.row;
  if (report.started && !run.row.noticed) announce_notice(job, report.notice);
  job.run = nullptr;
  outcome result = outcome::never_started;
  if (report.started) {  // As if it goes on; `fate_of` then says whether it is over.
    result = report.ended && report.why() != cause::failure ? outcome::preempted : outcome::lost;
    row.attempts = run.row.attempt;
    row.last_started = run.row.started;
    row.account = run.row.account;
    row.elapsed += run.ended - run.row.started;
    // The scheduler cannot be asked, as the run may have ended while no daemon ran.
    const instant noticed = report.deadline.value_or(never) - node_.grace();
    detail::count_run(row, result, run.ended - run.row.started, report.why(),
                      std::clamp(noticed, run.row.started, run.ended));
  }
  if (std::optional<job_end> fate = fate_of(row, *job.terms, report)) {
    fate->at = run.ended;
    end(job, *fate);
    settle_dependents();
    return report.started ? outcome::completed : outcome::never_started;
  }
  node_.store.later([this, id = row.id] { node_.store.save(jobs_.at(id).row); });
  if (report.started) log_event(fmt::format("job {} waits again: {}", row.id, run.row.note));
  queue(job);
  on_change(job);
  return result;
}

}  // namespace allot::runtime
