#include "study/replay/study.hpp"

#include <algorithm>

#include "schedulers/simulation.hpp"
#include "study/replay/parallel.hpp"
#include "study/report/drawing.hpp"

namespace allot::runtime {
namespace {

/// What all the GPU maps of a page may hold together, which keeps it to a few megabytes.
constexpr std::size_t boxes_in_a_page = 300'000;

resumable_assumption assumption_in(const scenario& given, const sim::schedule& done) {
  std::vector<bool> interrupted(given.load.jobs.size());
  for (const sim::row& run : done.runs) {
    if (run.outcome == sim::ending::preempted || run.outcome == sim::ending::lost) {
      interrupted[run.owner] = true;
    }
  }
  resumable_assumption found;
  for (std::size_t at = 0; at < given.resumable_unstated.size(); ++at) {
    if (!given.resumable_unstated[at] || !given.load.jobs[at].request.resumable) continue;
    const double gpu_hours = gpu_hours_of(given.load.jobs[at]);
    found.assumed.add(gpu_hours);
    if (interrupted[at]) found.interrupted.add(gpu_hours);
  }
  return found;
}

struct planned_replay {
  std::string policy{};
  std::size_t variant = 0;
  bool all_checkpoint = false;
};

bool checkpoints_are_in_doubt(const scenario& given) {
  for (std::size_t at = 0; at < given.resumable_unstated.size(); ++at) {
    if (given.resumable_unstated[at] && !given.load.jobs[at].request.resumable) return true;
  }
  return false;
}

std::vector<planned_replay> replays_in(const study& plan, const scenario& first) {
  std::vector<planned_replay> all;
  for (const std::string& policy : plan.policies) {
    for (std::size_t variant = 0; variant < plan.settings.variants.size(); ++variant) {
      all.push_back({policy, variant});
    }
    if (policy == plan.again_with_checkpoints && checkpoints_are_in_doubt(first)) {
      all.push_back({.policy = policy, .all_checkpoint = true});
    }
  }
  return all;
}

scenario with_checkpoints(scenario given) {
  for (std::size_t at = 0; at < given.resumable_unstated.size(); ++at) {
    if (given.resumable_unstated[at]) given.load.jobs[at].request.resumable = true;
  }
  return given;
}

}  // namespace

comparison run_study(const study& plan, const scenario& first) {
  for (const std::string& policy : plan.policies) {
    static_cast<void>(open_scheduler(policy, first.setup));  // A misspelt one wastes no replay.
  }
  const std::vector<planned_replay> planned = replays_in(plan, first);
  const std::size_t replays = planned.size();
  comparison made{.has_services = !first.load.services.empty(),
                  .assumptions = assumptions_of(first),
                  .start = first.start};
  if (first.imported && checkpoints_are_in_doubt(first) &&
      std::ranges::none_of(planned, &planned_replay::all_checkpoint)) {
    made.assumptions.emplace_back(
        "The history does not say which jobs can checkpoint, so they are taken not to. To assume "
        "the opposite, set workload.resumable=true.");
  }
  for (const task& job : first.load.jobs) made.work.add(gpu_hours_of(job));
  const bool has_starts =
      std::ranges::any_of(first.observed_starts, [](auto start) { return start.has_value(); });
  made.columns.resize(replays + (plan.with_observed && has_starts ? 1 : 0));
  const std::size_t boxes = plan.with_charts ? boxes_in_a_page / made.columns.size() : 0;

  progress_line progress{replays, plan.progress};
  in_parallel(made.columns.size(), [&](std::size_t at) {
    column_result& column = made.columns[at];
    if (at == replays) {
      column = observed_column(first, boxes, made.notes);
      return;
    }
    const auto& [policy, variant, all_checkpoint] = planned[at];
    std::optional<scenario> own;
    if (variant > 0) own = plan.read(plan.settings.settings_of(variant));
    if (all_checkpoint) own = with_checkpoints(first);
    const scenario& given = own ? *own : first;
    const sim::schedule done = replay(policy, given.setup, given.load, progress.part_done(at));
    column = measured_column(policy, given, done, boxes);
    column.settings = plan.settings.variants[variant];
    column.all_checkpoint = all_checkpoint;
    column.resumable = assumption_in(given, done);
    column.warnings = replay_warnings(given, done, column.name());
    if (plan.on_schedule) plan.on_schedule(done);
    progress.part_done(at) = 1;
  });
  return made;
}

}  // namespace allot::runtime
