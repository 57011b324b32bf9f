#include <fmt/core.h>

#include <algorithm>

#include "study/replay/study.hpp"
#include "text/table.hpp"
#include "text/text.hpp"

namespace allot::runtime {
namespace {

std::vector<std::string> rejection_lines(const scenario& given, const sim::schedule& done,
                                         const std::string& name) {
  constexpr std::size_t shown = 10;
  const duration longest = given.setup.options.time_slice.max_min_runtime;
  std::vector<std::string> lines;
  bool over_longest = false;
  for (const sim::rejection& refused : done.rejections) {
    const task& job = given.load.jobs[refused.job];
    over_longest |= job.request.min_runtime > longest;
    if (lines.size() == shown) continue;
    lines.push_back(fmt::format("{}:{}: {} rejects {}: {}", given.jobs_file,
                                given.job_lines[refused.job], name, in_quotes(job.name),
                                refused.reason.message));
  }
  if (done.rejections.size() > shown) {
    lines.push_back(fmt::format("{} rejects {} more; simulate --schedule lists them", name,
                                done.rejections.size() - shown));
  }
  if (over_longest) {
    lines.emplace_back(
        "to cut jobs' min_runtime to the maximum instead, set workload.cap_min_runtime=true");
  }
  return lines;
}

/// A site that has turned the protection off needs no reminder.
bool limits_protect(const auto& options) {
  return options.time_slice.max_time_limit > duration::zero() ||
         std::ranges::any_of(options.budgets.lines, [](const budget& line) {
           return line.max_time_limit > duration::zero();
         });
}

/// Whether each job completed, or was ended for good.
std::vector<bool> ended_jobs(const workload& load, const sim::schedule& done) {
  std::vector<bool> ended(load.jobs.size());
  for (const sim::row& run : done.runs) {
    ended[run.owner] =
        run.outcome == sim::ending::completed ||
        (run.outcome != sim::ending::running && !load.jobs[run.owner].request.resumable);
  }
  return ended;
}

}  // namespace

std::vector<std::string> replay_warnings(const scenario& given, const sim::schedule& done,
                                         const std::string& name) {
  std::vector<std::string> lines = rejection_lines(given, done, name);
  const auto warn_of = [&](const auto& applies, std::string_view what, std::string_view why) {
    std::size_t count = 0;
    std::size_t first = 0;
    for (std::size_t at = 0; at < done.jobs.size(); ++at) {
      if (applies(at) && count++ == 0) first = at;
    }
    if (count == 0) return;
    const std::string place = given.jobs_file.empty()
                                  ? ""
                                  : fmt::format("{}:{}: ", given.jobs_file, given.job_lines[first]);
    lines.push_back(fmt::format("{}{} {} {} ({}{}): {}", place, name, what, so_many(count, "job"),
                                count > 1 ? "the first is " : "",
                                in_quotes(given.load.jobs[first].name), why));
  };
  const auto limit_is = [&done](limit_effect effect) {
    return [&done, effect](std::size_t at) { return done.jobs[at].limit_effect == effect; };
  };
  if (limits_protect(given.setup.options)) {
    warn_of(limit_is(limit_effect::too_long), "may kill", "the time_limit is above max_time_limit");
  }
  warn_of(limit_is(limit_effect::refused), "may kill",
          "a cap or another rule has no room for the whole time_limit");
  if (given.load.until) return lines;
  const std::vector<bool> ended = ended_jobs(given.load, done);
  warn_of([&](std::size_t at) { return !done.jobs[at].rejected && !ended[at]; }, "never finishes",
          "the replay stopped since nothing made progress; look for a restart that is longer than "
          "max_min_runtime, a time_limit that fits in no gap that services leave, or a node that "
          "is never restored");
  return lines;
}

}  // namespace allot::runtime
