#pragma once

#include <allot/engine/detail/events/decide.hpp>
#include <queue>

namespace allot::detail {

/// Runs a copy of a scheduler forward, with no arrivals, for as long as `wanted()` and for a year
/// at most. Calls `started` with the id of each job that starts. Victims take their whole grace.
void run_forward(auto& future, auto wanted, auto started) {
  std::priority_queue<timer, std::vector<timer>, std::greater<>> ends;
  const auto expect_end = [&](const run_record& run) {
    if (run.deadline != never) {
      ends.push({std::max(run.deadline, future.now()), run.sequence, run.handle});
    } else if (!run.is_replica()) {
      ends.push({future.view().presumed_end(run), run.sequence, run.handle});
    }
  };
  future.view().each_run(expect_end);
  future.decisions.hold_back(false);
  future.errors = {};
  const instant began = future.now();
  const instant horizon = began + std::chrono::hours{365 * 24};
  instant last_start = future.now();
  for (instant now = future.now(); now <= horizon;) {
    future.time.look_ahead(now - began);
    detail::advance(future, now);
    for (; !ends.empty() && ends.top().at <= now; ends.pop()) {
      const run_record& run = future.held[ends.top().run];
      if (run.sequence != ends.top().sequence) continue;
      detail::end_run(future, run, run.deadline == never ? outcome::completed : outcome::preempted);
      future.time.note_change();
    }
    if (!wanted()) return;
    detail::decide(future, now);
    for (const decision& next : future.decisions.all()) {
      if (next.what == action::start && !next.is_replica()) {
        started(next.run.job);
        last_start = now;
      }
      if (next.what != action::fund) future.held.each_holder(next.gpus, expect_end);
    }
    // What has waited a week on an empty cluster may never start, so the steps grow.
    const duration idle = ends.empty() ? now - last_start - std::chrono::hours{8 * 24} : duration{};
    now = std::min(std::max(future.next_wakeup(), now + idle / 16),
                   ends.empty() ? never : ends.top().at);
  }
}

}  // namespace allot::detail
