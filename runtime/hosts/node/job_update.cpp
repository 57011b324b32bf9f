#include <fmt/core.h>

#include "daemon/access.hpp"
#include "hosts/node/job_changes.hpp"
#include "protocol/job_options.hpp"
#include "text/input_error.hpp"
#include "text/text.hpp"

namespace allot::runtime {
namespace {

[[noreturn]] void refuse_change(const live_job& job, const std::string& why) {
  throw input_error{fmt::format("job {} {}", job.row.id, why)};
}

std::vector<std::string_view> changed_terms(const job_revision& change) {
  std::vector<std::string_view> names = words_of(term_names);
  std::erase_if(names, [&](std::string_view name) {
    return change.terms->row.terms.list(name) == change.job->terms->row.terms.list(name);
  });
  return names;
}

/// What only the host knows about a change to a job that runs. Sets what to ask of the scheduler.
void judge_extension(job_revision& change) {
  const live_job& job = *change.job;
  const submission& before = *job.terms;
  const submission& after = *change.terms;
  for (const std::string_view name : changed_terms(change)) {
    if (is_among(name, "time_limit min_runtime name on_event")) continue;
    refuse_change(job, "is running, so its " + flag_of(name) + " cannot change");
  }
  if (job.run == nullptr) refuse_change(job, "is just starting; try again");
  extension longer;
  if (after.request.min_runtime != before.request.min_runtime) {
    longer.min_runtime = after.request.min_runtime;
  }
  if (after.time_limit != before.time_limit) {
    if (before.time_limit && after.time_limit < before.time_limit) {
      refuse_change(job, "is running, so its time limit of " + to_string(*before.time_limit) +
                             " can only grow");
    }
    const run_report report = job.run->link.value().report().value_or(run_report{});
    if (job.run->has_notice || !report.notice.empty()) refuse_change(job, "has notice already");
    if (report.started && !report.takes_limits) {
      refuse_change(job, "was started by an older allot, which cannot change its time limit");
    }
    // As at a submission, a limit is nothing to the scheduler beside a minimum runtime.
    if (!before.request.min_runtime) longer.time_limit = after.time_limit;
  }
  if (longer.min_runtime || longer.time_limit) change.longer = longer;
}

void check_limit_ahead(const job_revision& change, instant now) {
  const live_job& job = *change.job;
  const duration spent =
      job.row.elapsed + (job.run != nullptr ? now - job.run->row.started : duration{});
  const std::optional<duration>& limit = change.terms->time_limit;
  if (limit == job.terms->time_limit || limit > spent) return;
  refuse_change(job, "has run for " + to_string(spent) + ", and a time limit counts all of that");
}

/// Makes the change in a copy of the scheduler, and notes what follows from it there.
status try_change(any_scheduler& trial, job_revision& change, instant now) {
  const live_job& job = *change.job;
  const job_id id = job.row.id;
  if (job.run != nullptr) {
    change.protecting_limit = job.run->row.protecting_limit;
    if (!change.longer) return {};
    status granted = trial.extend(now, id, *change.longer);
    if (granted) change.protecting_limit = protecting_limit(*trial.view().find(id));
    return granted;
  }
  // A job that the scheduler does not have yet is judged, and keeps its age, by the same rules.
  const bool is_known = trial.view().find(id) != nullptr ||
                        trial.adopt(now, job.terms->request_for(id), past_of(change.row));
  const instant since = is_known ? trial.view().find(id)->since : never;
  const allot::job<fields> request = change.terms->request_for(id);
  status admitted = is_known ? trial.amend(now, request) : trial.submit(now, request);
  if (admitted && trial.view().find(id)->since != since) {
    change.row.since = now;
    if (change.row.hold) change.row.hold->at = now;
  }
  return admitted;
}

}  // namespace

std::shared_ptr<submission> job_changes::revised(const submission& before, const message& given,
                                                 const identity& who) const {
  stored_submission row = before.row;
  for (const std::string_view name : words_of(term_names)) {
    if (!given.has(name)) continue;
    // These would let an administrator act as the owner.
    if (is_among(name, "on_event output") && who.uid != row.uid) {
      throw std::runtime_error{"only a job's owner may change its " + flag_of(name)};
    }
    // A field takes the place of the one of its name alone.
    if (name != "field") row.terms.erase(name);
    row.terms.add(name, given.list(name));
  }
  if (given.has("account")) {
    const serve_config& config = node_.base.config;
    check_may_spend(requests_.owner_for(before.row, who), given.text("account"),
                    config.budget_names(), config.options);
  }
  return std::make_shared<submission>(std::move(row));
}

/// A new `--after` must neither end the job at once, nor leave it waiting for itself.
void job_changes::check_order_of_jobs(const std::vector<live_job*>& jobs,
                                      const message& given) const {
  const submission wanted{{.terms = given}};
  for (const job_id id : wanted.after) {
    const job_entry earlier = requests_.entry(id);
    if (earlier.exit_code.value_or(0) == 0 || !wanted.must_complete.contains(id)) continue;
    throw input_error{fmt::format("job {} did not complete, so nothing can follow it", id)};
  }
  std::set<job_id> before = wanted.after;
  std::set<const submission*> seen;
  for (std::vector<job_id> open{before.begin(), before.end()}; !open.empty();) {
    const live_job* next = jobs_.find(open.back());
    open.pop_back();
    if (next == nullptr || !seen.insert(next->terms.get()).second) continue;
    for (const job_id id : next->terms->after) {
      if (before.insert(id).second) open.push_back(id);
    }
  }
  for (const live_job* job : jobs) {
    if (before.contains(job->row.id)) refuse_change(*job, "would then wait for itself");
  }
}

void job_changes::update(const request& asked) {
  const identity& who = asked.from->who();
  const message given = terms_in(asked.body);
  if (given.bytes().empty()) throw input_error{"say what to change, such as --priority 5"};
  const std::vector<live_job*> jobs = chosen(asked);
  if (jobs.empty()) throw input_error{"only a job that waits or runs can be changed"};
  check_order_of_jobs(jobs, given);

  const instant now = wall_time();
  const std::unique_ptr<any_scheduler> trial = node_.scheduler->copy();
  std::map<const submission*, std::shared_ptr<submission>> revisions;
  std::vector<job_revision> changes;
  for (live_job* job : jobs) {
    std::shared_ptr<submission>& terms = revisions[job->terms.get()];
    if (!terms) terms = revised(*job->terms, given, who);
    job_revision& change = changes.emplace_back(job_revision{job, terms, job->row});
    if (jobs_.has_gpus(*job)) judge_extension(change);
    check_limit_ahead(change, now);
    if (const status granted = try_change(*trial, change, now); !granted) {
      throw input_error{requests_.explained(granted, *terms, requests_.owner_for(terms->row, who))};
    }
  }
  jobs_.revise(changes, now);
  if (given.has("min_runtime") || given.has("time_limit") || given.has("resumable")) {
    const job_revision& first = changes.front();
    if (const job_record* record = trial->view().find(first.row.id)) {
      asked.from->say(
          fmt::format("job {} {}", first.row.id, requests_.protection_of(*record, *first.terms)));
    }
  }
  acknowledge(asked, jobs, "updated");
}

}  // namespace allot::runtime
