#include "replay/study.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "formats/text.hpp"
#include "replay/observed.hpp"
#include "replay/parallel.hpp"
#include "replay/progress.hpp"
#include "replay/replay.hpp"
#include "report/chart_recorder.hpp"
#include "report/gpu_map.hpp"
#include "report/summary.hpp"
#include "report/table.hpp"

namespace allot::runtime {
namespace {

/// What all the GPU maps of a page may hold together, which keeps it to a few megabytes.
constexpr std::size_t boxes_in_a_page = 330'000;

double gpu_hours_of(const task& job) { return job.request.gpus * to_hours(job.length); }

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

resumable_assumption assumption_in(const scenario& given, const sim::schedule& done) {
  std::vector<bool> interrupted(given.load.jobs.size());
  for (const sim::row& run : done.runs) {
    if (run.outcome == sim::ending::preempted || run.outcome == sim::ending::lost) {
      interrupted[run.owner] = true;
    }
  }
  resumable_assumption found;
  for (std::size_t at = 0; at < given.assumed_resumable.size(); ++at) {
    if (!given.assumed_resumable[at]) continue;
    const double gpu_hours = gpu_hours_of(given.load.jobs[at]);
    found.assumed.add(gpu_hours);
    if (interrupted[at]) found.interrupted.add(gpu_hours);
  }
  return found;
}

/// `boxes` is the room for the column's GPU map; with none, it gets no charts.
column_result judged(const std::string& policy, const scenario& given, const sim::schedule& done,
                     std::size_t boxes) {
  column_result made{.policy = policy, .gpus = given.setup.machines.gpus(), .end = done.end};
  if (boxes == 0) {
    made.figures = figures_of(done, given.setup, given.load);
    return made;
  }
  chart_recorder recorder{given.load, done};
  made.figures = figures_of(done, given.setup, given.load, recorder.taps());
  made.drawn = recorder.finish();
  made.drawn.map = map_gpus(given.setup.machines, given.load, done, boxes);
  return made;
}

column_result observed_column(const scenario& given, std::size_t boxes,
                              std::vector<std::string>& notes) {
  const sim::schedule done = observed_schedule(given);
  column_result made = judged("observed", given, done, boxes);
  std::string note =
      "The column \"observed\" is what really happened. Real waits can have causes that no replay "
      "has, such as partitions, memory and limits per user, so compare the policies with each "
      "other too. A job list does not show preemptions, lost work or which GPUs a job had.";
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
  const auto unknown =
      std::count(given.observed_starts.begin(), given.observed_starts.end(), std::nullopt);
  if (unknown > 0)
    note +=
        " It leaves out " + jobs_text(static_cast<std::size_t>(unknown)) + " with no such start.";
  notes.push_back(std::move(note));
  return made;
}

}  // namespace

comparison run_study(const study& plan, const scenario& first) {
  for (const std::string& policy : plan.policies) {
    static_cast<void>(open_scheduler(policy, first.setup));  // A misspelt one wastes no replay.
  }
  const std::size_t variants = plan.settings.variants.size();
  const std::size_t replays = plan.policies.size() * variants;
  comparison made{.has_services = !first.load.services.empty()};
  for (const task& job : first.load.jobs) made.work.add(gpu_hours_of(job));
  made.columns.resize(replays + (plan.with_observed && has_observed_starts(first) ? 1 : 0));
  const std::size_t boxes = plan.with_charts ? boxes_in_a_page / made.columns.size() : 0;

  progress_line progress{replays};
  in_parallel(made.columns.size(), [&](std::size_t at) {
    column_result& column = made.columns[at];
    if (at == replays) {
      column = observed_column(first, boxes, made.notes);
      return;
    }
    const std::string& policy = plan.policies[at / variants];
    std::optional<scenario> own;
    if (at % variants > 0) own = plan.read(plan.settings.settings_of(at % variants));
    const scenario& given = own ? *own : first;
    const sim::schedule done = replay(policy, given.setup, given.load, progress.part_done(at));
    column = judged(policy, given, done, boxes);
    column.settings = plan.settings.variants[at % variants];
    column.resumable = assumption_in(given, done);
    column.rejections = rejection_lines(given, done, column.name());
    if (plan.on_schedule) plan.on_schedule(done);
    progress.part_done(at) = 1;
  });
  return made;
}

}  // namespace allot::runtime
