#include <fmt/core.h>

#include <algorithm>
#include <memory_resource>
#include <tuple>
#include <unordered_map>

#include "import/trace.hpp"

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
               job.min_runtime, job.estimate, job.priority, job.resumable));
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

void name_jobs(trace& found) {
  std::pmr::monotonic_buffer_resource memory;
  std::pmr::unordered_map<std::string_view, int> uses{&memory};
  const bool may_collide = found.table.cells.has(trace_role::id);
  if (may_collide) uses.reserve(found.jobs.size());
  for (std::size_t at = 0; at < found.jobs.size(); ++at) {
    trace_job& job = found.jobs[at];
    if (job.id.empty()) job.id = found.keep("j" + std::to_string(at + 1));
    if (!may_collide) continue;
    const std::string_view written = job.id;
    int& count = uses[written];
    if (++count == 1) continue;
    found.changed.add(repeated_id, job.line);
    while (uses.contains(fmt::format("{}#{}", written, count))) ++count;
    job.id = found.keep(fmt::format("{}#{}", written, count));
    uses[job.id] = 1;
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
  if (!std::is_sorted(jobs.begin(), jobs.end(), sooner))
    std::sort(jobs.begin(), jobs.end(), sooner);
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
  if (const auto gap = std::adjacent_find(jobs.begin(), jobs.end(), far_apart); gap != jobs.end()) {
    throw input_error{found.table.cells.file(), gap->line,
                      fmt::format("no job arrives for over 10 years between this one and the one "
                                  "on line {}; check their times",
                                  (gap + 1)->line)};
  }
}

}  // namespace allot::runtime
