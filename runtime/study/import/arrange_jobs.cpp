#include <fmt/core.h>

#include <algorithm>
#include <tuple>
#include <unordered_map>
#include <unordered_set>

#include "study/import/trace.hpp"

namespace allot::runtime {
namespace {

constexpr row_cause repeated_row{"repeats", "that repeated another"};
constexpr row_cause repeated_id{"repeated_id",
                                "with an id that came before, which gets #2, #3 and so on"};

/// All but the line, so that the order of a file's rows does not matter. Ids sort as numbers do.
auto sort_key(const trace_job& job) {
  return std::tuple_cat(
      std::tuple{job.submit, job.id.size()},
      std::tie(job.id, job.start, job.length, job.gpus, job.account, job.user, job.nodes, job.model,
               job.min_runtime, job.estimate, job.time_limit, job.priority, job.resumable, job.cpus,
               job.memory_gib, job.outcome, job.unrounded_gpus));
}

/// Exports that overlap list a job twice. Without an id, two rows alike are two jobs.
void leave_out_repeats(trace& found) {
  const auto repeats = [&](const trace_job& first, const trace_job& again) {
    if (first.id.empty() || sort_key(first) != sort_key(again)) return false;
    found.table.left_out.add(repeated_row, std::max(first.line, again.line));
    return true;
  };
  found.jobs.erase(std::unique(found.jobs.begin(), found.jobs.end(), repeats), found.jobs.end());
}

/// Sorting the hashes of a million ids is several times faster than a set of them.
std::vector<std::size_t> repeated_hashes(const std::vector<trace_job>& jobs) {
  std::vector<std::size_t> hashes;
  hashes.reserve(jobs.size());
  for (const trace_job& job : jobs) hashes.push_back(std::hash<std::string_view>{}(job.id));
  std::ranges::sort(hashes);
  std::vector<std::size_t> repeated;
  for (std::size_t at = 1; at < hashes.size(); ++at) {
    if (hashes[at] == hashes[at - 1]) repeated.push_back(hashes[at]);
  }
  return repeated;
}

void name_jobs(trace& found) {
  std::unordered_set<std::string_view> with_suffix;
  for (std::size_t at = 0; at < found.jobs.size(); ++at) {
    std::string_view& id = found.jobs[at].id;
    if (id.empty()) id = found.keep("j" + std::to_string(at + 1));
    if (id.find('#') != std::string_view::npos) with_suffix.insert(id);
  }
  const std::vector<std::size_t> repeated = repeated_hashes(found.jobs);
  if (repeated.empty()) return;
  std::unordered_map<std::string_view, int> uses;
  for (trace_job& job : found.jobs) {
    const std::size_t hash = std::hash<std::string_view>{}(job.id);
    if (!std::ranges::binary_search(repeated, hash)) continue;
    int& count = uses[job.id];
    if (++count == 1) continue;
    found.changed.add(repeated_id, job.line);
    while (with_suffix.contains(fmt::format("{}#{}", job.id, count))) ++count;
    job.id = found.keep(fmt::format("{}#{}", job.id, count));
  }
}

}  // namespace

void arrange_jobs(trace& found) {
  std::vector<trace_job>& jobs = found.jobs;
  if (jobs.empty()) return;
  const auto sooner = [](const trace_job& left, const trace_job& right) {
    return left.submit != right.submit ? left.submit < right.submit
                                       : sort_key(left) < sort_key(right);
  };
  if (!std::ranges::is_sorted(jobs, sooner)) std::ranges::sort(jobs, sooner);
  leave_out_repeats(found);
  name_jobs(found);
  const instant origin = jobs.front().submit;
  found.origin = origin;
  for (trace_job& job : jobs) {
    job.submit -= origin;
    if (job.start) *job.start -= origin;
    if (job.start.value_or(job.submit) + job.length > std::chrono::years{99}) {
      throw input_error{found.table.cells.file(), job.line,
                        fmt::format("the job ends about 100 years or more after the first arrives, "
                                    "on line {}; check their times",
                                    jobs.front().line)};
    }
  }
  // One wrong year would put all the others at the far end of an empty replay.
  const auto far_apart = [](const trace_job& left, const trace_job& right) {
    return right.submit - left.submit > std::chrono::years{10};
  };
  if (const auto gap = std::ranges::adjacent_find(jobs, far_apart); gap != jobs.end()) {
    throw input_error{found.table.cells.file(), gap->line,
                      fmt::format("no job arrives for over 10 years between this one and the one "
                                  "on line {}; check their times",
                                  (gap + 1)->line)};
  }
}

}  // namespace allot::runtime
