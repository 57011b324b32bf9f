#pragma once

#include <allot/policy.hpp>

namespace allot {

/// Gives notice to the runs on drained GPUs as their protection ends.
struct vacate {
  using roles = allot::roles<role::upkeep>;

  static void upkeep(auto& cycle) {
    if (cycle.healthy_gpus() == cycle.cluster().gpus()) return;
    cycle.preempt_each(cause::drain,
                       [&](const run_record& run) { return !cycle.is_healthy(run.gpus); });
  }
};

}  // namespace allot
