#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "study/replay/study.hpp"
#include "study/report/drawing.hpp"
#include "text/table.hpp"

namespace allot::runtime {
namespace {

/// As the contract would have it, so that the same jobs count as short as in a replay.
duration min_runtime_of(const job<fields>& request, const time_slice& contract) {
  const duration usual =
      request.resumable ? contract.default_min_runtime : contract.max_min_runtime;
  const duration stated = request.min_runtime.value_or(usual);
  if (request.resumable || stated == duration::zero() || !request.time_limit) return stated;
  return *request.time_limit <= contract.max_time_limit ? *request.time_limit : stated;
}

/// The most GPUs that jobs held at once.
std::int64_t peak_gpus(const workload& load, const sim::schedule& done) {
  std::vector<std::pair<instant, int>> changes;
  for (const sim::row& run : done.runs) {
    changes.emplace_back(run.start, load.jobs[run.owner].request.gpus);
    changes.emplace_back(run.end, -load.jobs[run.owner].request.gpus);
  }
  std::ranges::sort(changes);
  std::int64_t held = 0;
  std::int64_t peak = 0;
  for (const auto& [time, gpus] : changes) peak = std::max(peak, held += gpus);
  return peak;
}

/// Each run of the schedule ends as `completed`, since it has no other way to end for good.
void count_outcomes(const scenario& given, const sim::schedule& done, column_result& column) {
  column.outcomes = given.observed_outcomes;
  column.outcomes.resize(given.load.jobs.size());
  std::vector<sim::account_figures>& accounts = column.figures.accounts;
  for (const sim::row& run : done.runs) {
    if (run.outcome != sim::ending::completed) continue;
    const job_outcome outcome = column.outcomes[run.owner];
    ++column.outcome_counts.at(index_of(outcome));
    if (!is_cut_short(outcome)) continue;
    --column.figures.completed;
    const std::string& name = given.load.jobs[run.owner].request.account;
    const auto account =
        std::ranges::lower_bound(accounts, name, {}, &sim::account_figures::account);
    if (account != accounts.end() && account->account == name) --account->completed;
  }
}

/// Empty if no job was cut short.
std::string outcomes_text(const column_result& column) {
  std::vector<std::string> parts;
  for (std::size_t at = 0; at < outcome_names.size(); ++at) {
    const int count = column.outcome_counts.at(at);
    if (count == 0 || !is_cut_short(static_cast<job_outcome>(at))) continue;
    std::string name{outcome_names.at(at)};
    std::ranges::replace(name, '_', ' ');
    parts.push_back(as_count(count) + " " + name);
  }
  if (parts.empty()) return "";
  return fmt::format(
      " Of its jobs, these did not complete: {}. A replay runs each for as long as it really ran, "
      "and then counts it as completed, so those counts do not compare.",
      fmt::join(parts, ", "));
}

}  // namespace

sim::schedule observed_schedule(const scenario& given) {
  const time_slice& contract = given.setup.options.time_slice;
  const instant until = given.load.until.value_or(never);
  // Wider than any cluster, so that no block is looked for among GPUs that are not known.
  const footprint unknown_size{.gpus = std::numeric_limits<int>::max()};
  sim::schedule made;
  for (std::size_t at = 0; at < given.load.jobs.size(); ++at) {
    const task& job = given.load.jobs[at];
    const std::optional<instant>& start = given.observed_starts[at];
    const duration min_runtime = min_runtime_of(job.request, contract);
    made.jobs.push_back({unknown_size, min_runtime, job.submit < until, !start});
    if (!start || *start >= until) continue;
    const instant end = *start + job.length;
    made.runs.push_back({.owner = at,
                         .start = *start,
                         .funded = min_runtime > duration::zero() ? *start : never,
                         .end = std::min(end, until),
                         .outcome = end <= until ? sim::ending::completed : sim::ending::running});
    made.end = std::max(made.end, end);
  }
  made.end = given.load.until.value_or(made.end);
  std::ranges::stable_sort(made.runs, {}, &sim::row::start);
  return made;
}

column_result observed_column(const scenario& given, std::size_t boxes,
                              std::vector<std::string>& notes) {
  const sim::schedule done = observed_schedule(given);
  column_result made = measured_column("observed", given, done, boxes);
  std::string note =
      "The column \"observed\" is what really happened. Real waits can have causes that no replay "
      "has, such as partitions, memory and limits per user, so compare the policies with each "
      "other too. A job list does not show preemptions, kills, lost work or which GPUs a job had.";
  made.knows = knowledge::times;
  made.observed_peak = peak_gpus(given.load, done);
  if (made.observed_peak > made.gpus) {
    note += fmt::format(
        " Its jobs held up to {} GPUs, and the scenario has {}, so it has no figure that depends "
        "on the cluster's size.",
        as_count(static_cast<double>(made.observed_peak)), as_count(made.gpus));
  } else if (!given.load.services.empty()) {
    note += " Nor does it show the services, so it has no figure for the whole cluster's use.";
  } else {
    made.knows = knowledge::capacity;
  }
  count_outcomes(given, done, made);
  note += outcomes_text(made);
  const auto unknown = std::ranges::count(given.observed_starts, std::optional<instant>{});
  if (unknown > 0)
    note += " It leaves out " + so_many(static_cast<std::size_t>(unknown), "job") +
            " with no such start.";
  if (!given.load.bookings.empty() || !given.load.changes.empty()) {
    note += " The scenario's bookings and changes do not apply to it.";
  }
  notes.push_back(std::move(note));
  return made;
}

}  // namespace allot::runtime
