#include <fmt/core.h>

#include <algorithm>
#include <allot/engine/detail/events/refusals.hpp>

#include "formats/changes_toml.hpp"
#include "study/replay/study.hpp"
#include "text/table.hpp"
#include "text/text.hpp"

namespace allot::runtime {
namespace {

/// The most refusals of one kind that get a line each.
constexpr std::size_t most_listed = 10;

std::vector<std::string> rejection_lines(const scenario& given, const sim::schedule& done,
                                         const std::string& name) {
  const duration longest = given.setup.options.time_slice.max_min_runtime;
  std::vector<std::string> lines;
  bool over_longest = false;
  for (const sim::rejection& refused : done.rejections) {
    const task& job = given.load.jobs[refused.job];
    over_longest |= job.request.min_runtime > longest;
    if (lines.size() == most_listed) continue;
    lines.push_back(fmt::format("{}:{}: {} rejects {}: {}", given.jobs_file,
                                given.job_lines[refused.job], name, in_quotes(job.name),
                                refused.reason.message));
  }
  if (done.rejections.size() > most_listed) {
    lines.push_back(fmt::format("{} rejects {} more; simulate --schedule lists them", name,
                                done.rejections.size() - most_listed));
  }
  if (over_longest) {
    lines.emplace_back(
        "to cut jobs' min_runtime to the maximum instead, set workload.cap_min_runtime=true");
  }
  return lines;
}

/// The scheduler knows a job by its position, and only while it waits or runs.
std::string reason_text(const workload& load, const sim::refused_change& refused) {
  const std::size_t job = load.changes[refused.change].job;
  if (refused.reason.message == detail::unknown_job(job).message) {
    return load.changes[refused.change].at < load.jobs[job].submit
               ? "it is not submitted until " + to_string(load.jobs[job].submit)
               : "it has ended, or was rejected";
  }
  return with_names(refused.reason.message, "job", [&](std::uint64_t id) {
    if (id == job) return std::string{"it"};
    return "job " + (id < load.jobs.size() ? in_quotes(load.jobs[id].name) : std::to_string(id));
  });
}

void add_change_lines(const scenario& given, const sim::schedule& done, const std::string& name,
                      std::vector<std::string>& lines) {
  const std::vector<job_change>& changes = given.load.changes;
  const auto place = [&](std::size_t change) {
    return fmt::format("{}:{}", given.files[0].string(), given.change_lines[change]);
  };
  const std::size_t refusals = done.refused_changes.size();
  for (const auto& refused :
       std::span{done.refused_changes}.first(std::min(refusals, most_listed))) {
    const job_change& change = changes[refused.change];
    lines.push_back(fmt::format("{}: {} refuses to {} {} at {}: {}", place(refused.change), name,
                                action_name(change.action),
                                in_quotes(given.load.jobs[change.job].name), to_string(change.at),
                                reason_text(given.load, refused)));
  }
  if (refusals > most_listed) {
    lines.push_back(fmt::format("{} refuses {} more to change a job", name,
                                so_many(refusals - most_listed, "request")));
  }
  if (const std::size_t late = changes.size() - refusals - done.revisions.size(); late > 0) {
    const auto last = std::ranges::max_element(changes, {}, &job_change::at);
    lines.push_back(fmt::format(
        "{}: {} ends at {}, too soon for {}",
        place(static_cast<std::size_t>(last - changes.begin())), name, to_string(done.end),
        late > 1 ? "this and " + so_many(late - 1, "other change") : "this change"));
  }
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
  add_change_lines(given, done, name, lines);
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
  std::vector<bool> held(ended.size());
  for (const sim::revision& next : done.revisions) held[next.job] = next.held;
  warn_of([&](std::size_t at) -> bool { return held[at]; }, "never finishes",
          "a hold is never released");
  warn_of([&](std::size_t at) { return !done.jobs[at].rejected && !ended[at] && !held[at]; },
          "never finishes",
          "the replay stopped since nothing made progress; look for a restart that is longer than "
          "max_min_runtime, a time_limit that fits in no gap that services leave, or a node that "
          "is never restored");
  return lines;
}

}  // namespace allot::runtime
