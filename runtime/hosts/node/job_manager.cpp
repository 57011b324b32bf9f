#include "hosts/node/job_manager.hpp"

#include <fcntl.h>
#include <fmt/core.h>

namespace allot::runtime {
namespace {

job<fields> request_of(const live_job& held) {
  job<fields> request = held.terms->request;
  request.id = held.row.id;
  return request;
}

}  // namespace

job_manager::job_manager(node_state& node) : node_{node} {
  std::map<std::int64_t, std::shared_ptr<submission>> loaded;
  for (const stored_job& row : node_.store.jobs(false)) {
    std::shared_ptr<submission>& terms = loaded[row.submission];
    if (!terms) terms = std::make_shared<submission>(node_.store.submission(row.submission));
    terms->jobs.push_back(row.id);
    jobs_[row.id] = {row, terms};
  }
  for (const auto& [id, terms] : loaded) await_earlier(terms);
}

live_job* job_manager::find(job_id id) {
  const auto found = jobs_.find(id);
  return found == jobs_.end() || found->second.row.end ? nullptr : &found->second;
}

void job_manager::add(new_submission& given, const std::string& token) {
  node_.store.add(given.terms.row, token, given.order, given.jobs);
  const auto terms = std::make_shared<submission>(given.terms);
  for (const stored_job& row : given.jobs) {
    terms->jobs.push_back(row.id);
    jobs_[row.id] = {row, terms};
  }
  await_earlier(terms);
  settle_dependents();
  for (const stored_job& row : given.jobs) queue(jobs_[row.id]);
  node_.wake();
}

void job_manager::await_earlier(const std::shared_ptr<submission>& terms) {
  for (const job_id id : terms->after) {
    dependents_.emplace(id, terms);
    if (find(id) != nullptr) continue;
    // One that has been pruned had completed, or it would have ended these jobs at the time.
    const std::optional<job_entry> earlier = entry(id);
    fresh_ends_.emplace_back(id, !earlier || earlier->exit_code == 0);
  }
}

/// A loop and no recursion, since a chain of dependencies can be long.
void job_manager::settle_dependents() {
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
  if (!job.terms->after.empty() || (job.terms->attached && !job.attached)) return;
  job.refusal =
      node_.scheduler->adopt(wall_time(), request_of(job), {row.since, row.attempts, row.worked})
          .message;
  node_.wake();
}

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

void job_manager::end(live_job& job, job_end how) {
  const job_id id = job.row.id;
  ++ends_[how.state];
  fresh_ends_.emplace_back(id, how.exit_code == 0);
  job.row.end = std::move(how);
  node_.store.later([this, id] { node_.store.save(jobs_.at(id).row); },
                    [this, id] { jobs_.erase(id); });
  job.watchers.answer();
  job.attached.reset();
  node_.logs.expect_more();
  node_.wake();
}

run_plan job_manager::plan(run_id name, stored_run& row) {
  const live_job& job = jobs_.at(name.job);
  row.attempt = job.row.attempts + 1;
  run_plan made{run_order::decode(node_.store.order_of(job.row.submission))};
  std::vector<std::string>& environment = made.order.what.environment;
  set_variable(environment, "ALLOT_JOB_ID", std::to_string(job.row.id));
  if (job.row.array_index) {
    set_variable(environment, "ALLOT_ARRAY_INDEX", std::to_string(*job.row.array_index));
  }
  if (const auto limit = limit_at(row)) made.order.time_limit = *limit - row.started;
  made.order.notice_signal = job.terms->notice_signal;
  if (job.attached) {
    made.order.terminal = job.attached->terminal;
    for (std::size_t at = 0; at < made.streams.size(); ++at) {
      const int stream = job.attached->streams.at(at).get();
      made.streams[at] = descriptor{checked(::fcntl(stream, F_DUPFD_CLOEXEC, 0), "too many files")};
    }
  }
  return made;
}

std::optional<instant> job_manager::limit_at(const stored_run& row) const {
  const live_job& job = jobs_.at(row.job);
  const std::optional<duration>& limit = job.terms->time_limit;
  return limit ? std::optional{row.started + *limit - job.row.elapsed} : std::nullopt;
}

std::optional<run_id> job_manager::adopt(live_run& run, const found_run& found) {
  const live_job& job = jobs_.at(run.row.job);
  allot::job<fields> request = request_of(job);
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
  if (!job.row.cancelled.empty()) stop(job);
  on_change(job);
}

outcome job_manager::ended(const live_run& run, const run_report& report) {
  live_job& job = jobs_.at(run.row.job);
  stored_job& row = job.row;
  job.run = nullptr;
  outcome result = outcome::never_started;
  if (report.started) {  // As if it goes on; `fate_of` then says whether it is over.
    result = report.ended && report.why() != cause::failure ? outcome::preempted : outcome::lost;
    row.attempts = run.row.attempt;
    row.last_started = run.row.started;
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
  queue(job);
  on_change(job);
  return result;
}

}  // namespace allot::runtime
