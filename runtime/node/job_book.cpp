#include "node/job_book.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include "node/job_fate.hpp"

namespace allot::runtime {
namespace {

job<fields> request_of(const live_job& held) {
  job<fields> request = held.terms->request;
  request.id = held.row.id;
  return request;
}

}  // namespace

job_book::job_book(node_parts& parts) : parts_{parts} {
  std::map<std::int64_t, std::shared_ptr<submission>> loaded;
  for (const stored_job& row : parts_.store.jobs(false)) {
    std::shared_ptr<submission>& terms = loaded[row.submission];
    if (!terms) terms = std::make_shared<submission>(parts_.store.submission(row.submission));
    terms->jobs.push_back(row.id);
    jobs_[row.id] = {row, terms};
  }
  for (const auto& [id, terms] : loaded) await_earlier(terms);
}

live_job* job_book::find(job_id id) {
  const auto found = jobs_.find(id);
  return found == jobs_.end() || found->second.row.end ? nullptr : &found->second;
}

void job_book::add(job_application& given, const std::string& token) {
  parts_.store.add(given.terms.row, token, given.order, given.jobs);
  const auto terms = std::make_shared<submission>(given.terms);
  for (const stored_job& row : given.jobs) {
    terms->jobs.push_back(row.id);
    jobs_[row.id] = {row, terms};
  }
  await_earlier(terms);
  settle_dependents();
  for (const stored_job& row : given.jobs) queue(jobs_[row.id]);
  parts_.wake();
}

void job_book::await_earlier(const std::shared_ptr<submission>& terms) {
  for (const job_id id : terms->after) {
    dependents_.emplace(id, terms);
    if (find(id) != nullptr) continue;
    // One that has been pruned had completed, or it would have ended these jobs at the time.
    const std::optional<job_entry> earlier = entry(id);
    fresh_ends_.emplace_back(id, !earlier || earlier->exit_code == 0);
  }
}

/// A loop and no recursion, since a chain of dependencies can be long.
void job_book::settle_dependents() {
  while (!fresh_ends_.empty()) {
    const auto [earlier, completed] = fresh_ends_.back();
    fresh_ends_.pop_back();
    while (const auto dependent = dependents_.extract(earlier)) {
      submission& terms = *dependent.mapped();
      if (completed) terms.after.erase(earlier);
      if (completed && !terms.after.empty()) continue;
      for (const job_id id : terms.jobs) {
        live_job* job = find(id);
        if (job != nullptr && completed) queue(*job);
        if (job == nullptr || completed) continue;
        end(*job, {"cancelled", 1,
                   fmt::format("it was to follow job {}, which did not complete", earlier)});
      }
    }
  }
}

void job_book::queue_all() {
  recovered_ = true;
  for (auto& [id, job] : jobs_) queue(job);
  settle_dependents();
}

void job_book::queue(live_job& job) {
  const stored_job& row = job.row;
  if (!recovered_ || row.end || job.run != nullptr) return;
  if (parts_.scheduler->view().find(row.id) != nullptr) return;
  if (!row.cancelled.empty()) return end(job, {"cancelled", 1, row.cancelled});
  if (!job.terms->after.empty() || (job.terms->attached && !job.attached)) return;
  job.refusal =
      parts_.scheduler->adopt(wall_time(), request_of(job), {row.since, row.attempts, row.worked})
          .message;
  parts_.wake();
}

void job_book::cancel(const std::vector<live_job*>& jobs, const std::string& why) {
  try {
    parts_.store.tables().transaction([&] {
      for (const live_job* job : jobs) {
        stored_job row = job->row;
        row.cancelled = why;
        parts_.store.save(row);
      }
    });
  } catch (const storage_error&) {
    // The job that fills the disk must still be stoppable.
    const auto waits = [](const live_job* job) { return job->run == nullptr; };
    if (std::any_of(jobs.begin(), jobs.end(), waits)) throw;
  }
  for (live_job* job : jobs) withdraw(*job, why);
}

void job_book::withdraw(live_job& job, const std::string& why) {
  if (job.row.end || !job.row.cancelled.empty()) return;
  job.row.cancelled = why;
  parts_.store.later([this, id = job.row.id] { parts_.store.save(jobs_.at(id).row); });
  stop(job);
  queue(job);
  settle_dependents();
  parts_.wake();
}

/// It needs no decision, which would have to wait while the disk is full.
void job_book::stop(live_job& job) const {
  if (const job_record* known = parts_.scheduler->view().find(job.row.id);
      known != nullptr && !known->cancelled) {
    deliver(parts_.scheduler->cancel(wall_time(), job.row.id));
  }
  if (job.run == nullptr) return;
  job.run->give_notice(to_string(cause::cancelled),
                       parts_.base.config.setup.options.time_slice.grace);
}

void job_book::end(live_job& job, job_end how) {
  const job_id id = job.row.id;
  ++ends_[how.state];
  fresh_ends_.emplace_back(id, how.exit_code == 0);
  job.row.end = std::move(how);
  parts_.store.later([this, id] { parts_.store.save(jobs_.at(id).row); },
                     [this, id] { jobs_.erase(id); });
  for (const live_job::watcher& next : std::exchange(job.watchers, {})) {
    next.peer->answer_with(next.act);
  }
  job.attached.reset();
  parts_.logs.expect_more();
  parts_.wake();
}

run_plan job_book::plan(run_id name, stored_run& row) {
  const live_job& job = jobs_.at(name.job);
  row.attempt = job.row.attempts + 1;
  run_plan made{run_order::decode(parts_.store.order_of(job.row.submission))};
  std::vector<std::string>& environment = made.order.what.environment;
  set_variable(environment, "ALLOT_JOB_ID", std::to_string(job.row.id));
  if (job.row.array_index) {
    set_variable(environment, "ALLOT_ARRAY_INDEX", std::to_string(*job.row.array_index));
  }
  if (job.terms->time_limit) made.order.time_limit = *job.terms->time_limit - job.row.worked;
  if (job.attached) {
    made.order.terminal = job.attached->terminal;
    for (std::size_t at = 0; at < made.streams.size(); ++at) {
      const int stream = job.attached->streams.at(at).get();
      made.streams[at] = descriptor{checked(::fcntl(stream, F_DUPFD_CLOEXEC, 0), "too many files")};
    }
  }
  return made;
}

std::optional<run_id> job_book::adopt(live_run& run, const found_run& found) {
  const live_job& job = jobs_.at(run.row.job);
  const status adopted = parts_.scheduler->adopt(
      wall_time(), request_of(job), {job.row.since, run.row.attempt, job.row.worked, found});
  if (adopted) return run_id{job.row.id, run.row.attempt};
  tell(adopted.message + "; it goes on outside the schedule");
  return std::nullopt;
}

void job_book::began(live_run& run) {
  live_job& job = jobs_.at(run.row.job);
  job.run = &run;
  if (!job.row.cancelled.empty()) stop(job);
  on_change(job);
}

outcome job_book::ended(const live_run& run, const run_report& report) {
  live_job& job = jobs_.at(run.row.job);
  stored_job& row = job.row;
  job.run = nullptr;
  if (report.started) {
    row.attempts = run.row.attempt;
    row.last_started = run.row.started;
    row.worked += run.ended - run.row.started;
    if (report.why() == cause::rotation) row.since = run.ended;
  }
  if (std::optional<job_end> fate = fate_of(row, *job.terms, report)) {
    fate->at = run.ended;
    end(job, *fate);
    settle_dependents();
    return report.started ? outcome::completed : outcome::never_started;
  }
  parts_.store.later([this, id = row.id] { parts_.store.save(jobs_.at(id).row); });
  queue(job);
  on_change(job);
  if (!report.started) return outcome::never_started;
  return report.ended && report.why() != cause::failure ? outcome::preempted : outcome::lost;
}

}  // namespace allot::runtime
