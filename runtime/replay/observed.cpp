#include "replay/observed.hpp"

#include <algorithm>
#include <limits>

namespace allot::runtime {

bool has_observed_starts(const scenario& given) {
  return std::any_of(given.observed_starts.begin(), given.observed_starts.end(),
                     [](const std::optional<instant>& start) { return start.has_value(); });
}

sim::schedule observed_schedule(const scenario& given) {
  const time_slice& contract = given.setup.options.time_slice;
  const instant until = given.load.until.value_or(never);
  // Wider than any cluster, so that no block is looked for among GPUs that are not known.
  const footprint unknown_size{.gpus = std::numeric_limits<int>::max()};
  sim::schedule made;
  for (std::size_t at = 0; at < given.load.jobs.size(); ++at) {
    const task& job = given.load.jobs[at];
    const std::optional<instant>& start = given.observed_starts[at];
    const duration usual =
        job.request.resumable ? contract.default_min_runtime : contract.max_min_runtime;
    const duration min_runtime = job.request.min_runtime.value_or(usual);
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
  std::stable_sort(
      made.runs.begin(), made.runs.end(),
      [](const sim::row& left, const sim::row& right) { return left.start < right.start; });
  return made;
}

std::int64_t peak_gpus(const workload& load, const sim::schedule& done) {
  std::vector<std::pair<instant, int>> changes;
  for (const sim::row& run : done.runs) {
    changes.emplace_back(run.start, load.jobs[run.owner].request.gpus);
    changes.emplace_back(run.end, -load.jobs[run.owner].request.gpus);
  }
  std::sort(changes.begin(), changes.end());
  std::int64_t held = 0;
  std::int64_t peak = 0;
  for (const auto& [time, gpus] : changes) peak = std::max(peak, held += gpus);
  return peak;
}

}  // namespace allot::runtime
