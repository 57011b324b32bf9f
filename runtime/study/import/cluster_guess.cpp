#include <fmt/core.h>

#include <algorithm>
#include <allot/core/cluster.hpp>
#include <map>
#include <unordered_map>

#include "study/import/imported.hpp"

namespace allot::runtime {
namespace {

using job_group = std::vector<const trace_job*>;

std::int64_t divided_up(std::int64_t count, std::int64_t size) { return (count + size - 1) / size; }

/// For how long the jobs held each number of GPUs, while they held any.
std::map<std::int64_t, duration> time_at_each_level(const job_group& jobs) {
  std::vector<std::pair<instant, int>> changes;
  changes.reserve(jobs.size() * 2);
  for (const trace_job* job : jobs) {
    const instant start = job->start.value_or(job->submit);
    changes.emplace_back(start, job->gpus);
    changes.emplace_back(start + job->length, -job->gpus);
  }
  std::ranges::sort(changes, {}, &std::pair<instant, int>::first);
  std::unordered_map<std::int64_t, duration> times;
  std::int64_t held = 0;
  instant since{};
  for (const auto& [at, change] : changes) {
    if (held > 0 && at > since) times[held] += at - since;
    held += change;
    since = at;
  }
  return {times.begin(), times.end()};
}

std::int64_t guess_gpus(const job_group& jobs, std::vector<std::string>& reasons) {
  const std::map<std::int64_t, duration> times = time_at_each_level(jobs);
  const auto has_start = [](const trace_job* job) { return job->start.has_value(); };
  if (std::ranges::count_if(jobs, has_start) * 2 > std::ssize(jobs)) {
    reasons.push_back(fmt::format("The jobs held at most {} at once.",
                                  detail::counted(times.rbegin()->first, "GPU")));
    return times.rbegin()->first;
  }
  // The peak of a cluster with no queue is far above any real one.
  duration busy{};
  for (const auto& [level, time] : times) busy += time;
  auto enough = times.begin();
  for (duration covered = enough->second; covered * 10 < busy * 9;) covered += (++enough)->second;
  reasons.push_back(
      fmt::format("The trace has no start times. With no waiting, {} would do 90% of the time.",
                  detail::counted(enough->first, "GPU")));
  return enough->first;
}

int guess_node_gpus(const job_group& jobs, std::vector<std::string>& reasons) {
  std::int64_t most = 0;
  for (const trace_job* job : jobs) {
    if (job->nodes > 0) most = std::max(most, divided_up(job->gpus, job->nodes));
  }
  const bool told = most > 0 && most <= max_node_gpus;
  reasons.push_back(
      told ? fmt::format("No job had more than {} on one node.", detail::counted(most, "GPU"))
           : "The size of a node is assumed.");
  if (most > max_node_gpus) return max_node_gpus;
  return told ? static_cast<int>(most) : usual_node_gpus;
}

}  // namespace

std::vector<node_guess> guess_cluster(const trace& found) {
  std::map<std::string_view, job_group> by_model;
  for (const trace_job& job : found.jobs) {
    by_model[job.model.substr(0, job.model.find('|'))].push_back(&job);
  }
  const std::string& file = found.table.cells.file();
  if (by_model.size() > 250) {
    throw input_error{file, 0, "the jobs name over 250 GPU models; --map model= skips them"};
  }
  std::vector<node_guess> groups;
  std::int64_t total = 0;
  for (const auto& [model, jobs] : by_model) {
    node_guess& group = groups.emplace_back(node_guess{.model = std::string{model}});
    const std::optional<int> stated = by_model.size() == 1 ? found.table.stated_gpus : std::nullopt;
    if (stated) group.reasons.push_back(fmt::format("The file gives MaxProcs as {}.", *stated));
    const std::int64_t gpus = stated ? *stated : guess_gpus(jobs, group.reasons);
    group.gpus = guess_node_gpus(jobs, group.reasons);
    std::int64_t widest = 0;
    for (const trace_job* job : jobs) {
      const std::int64_t nodes = job->is_gang() ? job->nodes : divided_up(job->gpus, group.gpus);
      widest = std::max(widest, nodes);
      const double part = 1 / static_cast<double>(nodes);
      group.most_cpus = std::max(group.most_cpus, job->cpus * part);
      group.most_memory_gib = std::max(group.most_memory_gib, job->memory_gib * part);
    }
    if (widest > divided_up(gpus, group.gpus)) {
      group.reasons.push_back(fmt::format("The widest job needs {} nodes.", widest));
    }
    const std::int64_t count = std::max(widest, divided_up(gpus, group.gpus));
    total += count * group.gpus;
    if (total > max_cluster_gpus) {
      throw input_error{file, 0, "the jobs need over a million GPUs at once; check their sizes"};
    }
    group.count = static_cast<int>(count);
  }
  return groups;
}

}  // namespace allot::runtime
