#pragma once

#include <allot/engine/detail/search/bounded_searches.hpp>
#include <allot/policy.hpp>

/// When a job may end a funded run that cannot checkpoint, and which.
namespace allot::detail {

/// Whether notice would destroy the run's funded work.
[[nodiscard]] inline bool is_fragile(const facts& view, const run_record& run) {
  return run.is_funded() && view[run.job].is_fragile();
}

/// Whether waiting for the run's protection to end would still leave it to be killed. One that has
/// notice already is lost whoever takes its GPUs.
[[nodiscard]] inline bool needs_kill(const facts& view, const run_record& run) {
  return is_fragile(view, run) && run.deadline == never &&
         (run.state == run_state::exposed || view[run.job].can_be_killed());
}

/// Nobody would have their own work destroyed to make room for more of it.
[[nodiscard]] inline bool is_own(const facts& view, const job_record& job, const run_record& run) {
  return run.account == job.account && view[run.job].user == job.user && !view.user(job).empty();
}

/// How long a job waits for a block that needs no kill: `max_min_runtime` and the grace.
[[nodiscard]] inline duration forbearance(const job_record& job) {
  return job.limit.plain + job.protection.grace;
}

/// Whether a block for the job may clear by `by` with no kill. Besides the runs that `yields`
/// accepts, any that is protected may end by then, and so may a job that is about to start.
[[nodiscard]] bool may_clear_unharmed(auto& cycle, const job_record& job, instant by, auto yields) {
  for (const claim_handle handle : cycle.claims(claim_kind::hand_over)) {
    const claim_record& claim = cycle[handle];
    if (claim.until <= by && claim.gpus.count() >= job.size.gpus &&
        !cycle[claim.job].can_be_killed())
      return true;
  }
  const room* found = cycle.find_soonest(job, [&](const run_record& run) {
    const bool leaves = !needs_kill(cycle, run) && (run.state == run_state::safe || yields(run));
    return leaves ? cycle.clears_at(run) : never;
  });
  return found != nullptr && found->clear_at <= by;
}

/// The GPU-hours that notice would destroy. A run that is past its limit has none to keep, or
/// another job would be ended to honour the promise that it broke.
[[nodiscard]] inline double work_at_stake(const facts& view, const run_record& run) {
  if (!is_fragile(view, run) || view[run.job].limit.protects()) return 0;
  return run.width * to_hours(view.now() - run.started);
}

/// Like `find_room`, for the room that loses the least work. That search is greedy, so each try
/// spares the runs that were dearest in those before it.
[[nodiscard]] const room* find_least_loss(auto& cycle, const job_record& job, auto yields) {
  std::array<run_handle, 8> dearest{};
  const auto search = [&](std::size_t spared) {
    return cycle.find_room(job, [&](const run_record& run) {
      return std::count(dearest.begin(), dearest.begin() + spared, run.handle) == 0 && yields(run);
    });
  };
  const auto stake = [&](run_handle run) { return work_at_stake(cycle, cycle[run]); };
  std::size_t best = 0;
  double least = HUGE_VAL;
  for (std::size_t spared = 0; spared < dearest.size(); ++spared) {
    const room* found = search(spared);
    if (found == nullptr) break;
    double loss = 0;
    for (const run_handle victim : found->victims) {
      if (loss == 0 || stake(victim) > stake(dearest[spared])) dearest[spared] = victim;
      loss += stake(victim);
    }
    if (loss == 0) return found;
    if (loss < least) best = spared;
    least = std::min(least, loss);
  }
  return search(best);
}

}  // namespace allot::detail
