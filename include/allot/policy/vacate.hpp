#pragma once

#include <allot/policy.hpp>

namespace allot {

/// Gives notice to the runs on drained GPUs as their minimum runtimes end.
struct vacate {
  using roles = allot::roles<role::upkeep>;

  static void upkeep(auto& cycle) {
    if (cycle.healthy_gpus() == cycle.cluster().gpus()) return;
    cycle.preempt_each(cause::drain,
                       [&](const run_record& run) { return !cycle.is_healthy(run.gpus); });
    while (const run_record* run = first_past_minimum(cycle)) {
      if (!cycle.enact([&](auto& change) { return change.preempt(*run, cause::drain); })) return;
    }
  }

 private:
  /// The oldest drained run that only a lengthened slice still protects, or null.
  [[nodiscard]] static const run_record* first_past_minimum(auto& cycle) {
    const run_record* first = nullptr;
    for (const run_handle handle : cycle.runs(run_state::safe)) {
      const run_record& run = cycle[handle];
      const instant due = cycle.assured_until(run);
      if (due == run.safe_until || cycle.is_healthy(run.gpus)) continue;
      cycle.wake_at(due);
      if (due <= cycle.now() && (first == nullptr || run.sequence < first->sequence)) first = &run;
    }
    return first;
  }
};

}  // namespace allot
