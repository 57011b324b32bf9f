#include "hosts/node/job_manager.hpp"

/// What people change about jobs that have not ended. The store has each change first.
namespace allot::runtime {

void job_manager::cancel(const std::vector<live_job*>& jobs, const std::string& why) {
  try {
    node_.store.tables().transaction([&] {
      for (const live_job* job : jobs) {
        stored_job row = job->row;
        row.cancelled = why;
        node_.store.save(row);
      }
    });
  } catch (const storage_error&) {
    // The job that fills the disk must still be stoppable.
    const auto waits = [](const live_job* job) { return job->run == nullptr; };
    if (std::ranges::any_of(jobs, waits)) throw;
  }
  for (live_job* job : jobs) withdraw(*job, why);
}

void job_manager::withdraw(live_job& job, const std::string& why) {
  if (job.row.end || !job.row.cancelled.empty()) return;
  job.row.cancelled = why;
  node_.store.later([this, id = job.row.id] { node_.store.save(jobs_.at(id).row); });
  stop(job);
  queue(job);
  settle_dependents();
  node_.wake();
}

/// It needs no decision, which would have to wait while the disk is full.
void job_manager::stop(live_job& job) const {
  if (const job_record* known = node_.scheduler->view().find(job.row.id);
      known != nullptr && !known->cancelled) {
    deliver(node_.scheduler->cancel(wall_time(), job.row.id));
  }
  if (job.run != nullptr) job.run->give_notice(to_string(cause::cancelled), node_.grace());
}

bool job_manager::has_gpus(const live_job& job) const {
  const job_record* known = node_.scheduler->view().find(job.row.id);
  return job.run != nullptr || (known != nullptr && known->is_running());
}

/// A held job leaves the scheduler, like one that follows another, and frees its array's slot.
void job_manager::set_hold(const std::vector<live_job*>& jobs,
                           const std::optional<job_hold>& hold) {
  const instant now = wall_time();
  const auto with_hold = [&](stored_job row) {
    // It gains no age under a hold.
    if (row.hold) row.since += now - row.hold->at;
    row.hold = hold;
    if (row.hold) row.hold->at = now;
    return row;
  };
  node_.store.tables().transaction([&] {
    for (const live_job* job : jobs) node_.store.save(with_hold(job->row));
  });
  for (live_job* job : jobs) job->row = with_hold(job->row);
  for (live_job* job : jobs) requeue(*job);
}

void job_manager::revise(std::vector<job_revision>& changes, instant now) {
  // What is yet to be written would undo this.
  node_.store.catch_up();
  node_.store.tables().transaction([&] {
    std::set<const submission*> stored;
    for (job_revision& next : changes) {
      if (stored.insert(next.terms.get()).second) node_.store.add_revision(next.terms->row);
      next.row.submission = next.terms->row.id;
      node_.store.save(next.row);
      if (next.job->run == nullptr) continue;
      stored_run run = next.job->run->row;
      run.protecting_limit = next.protecting_limit;
      node_.store.save(run, std::nullopt);
    }
  });
  for (const job_revision& next : changes) {
    live_job& job = *next.job;
    const job_id id = job.row.id;
    job.row = next.row;
    std::exchange(job.terms, next.terms)->jobs.erase(id);
    job.terms->jobs.insert(id);
    if (job.terms->jobs.size() == 1) await_earlier(job.terms);
    if (job.run == nullptr && node_.scheduler->view().find(id) != nullptr) {
      deliver(node_.scheduler->amend(now, job.terms->request_for(id)));
    }
    if (job.run == nullptr) continue;
    if (next.longer) deliver(node_.scheduler->extend(now, id, *next.longer));
    job.run->row.protecting_limit = next.protecting_limit;
    pass_on_limit(job, *job.run);
    watch_notice(job);
  }
  settle_dependents();
  for (const job_revision& next : changes) requeue(*next.job);
}

/// A supervisor that is too old to take it passes over the line.
void job_manager::pass_on_limit(const live_job& job, const live_run& run) {
  if (job.terms->time_limit && job.terms->row.id != job.terms->row.origin) {
    run.link.value().set_time_limit(*job.terms->time_limit - job.row.elapsed);
  }
}

void job_manager::requeue(live_job& job) {
  if (!has_gpus(job) && (job.row.hold || !job.terms->after.empty())) {
    stop(job);
    free_slot(job);
  }
  queue(job);
  on_change(job);
  node_.wake();
}

}  // namespace allot::runtime
