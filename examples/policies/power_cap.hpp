#pragma once

#include <allot/policy.hpp>

/// Starts nothing that would take the GPUs in use above `watts`.
struct power_cap {
  using roles = allot::roles<allot::role::gate>;

  double watts = 30'000;
  double watts_a_gpu = 700;

  [[nodiscard]] std::optional<allot::refusal> refuse(const allot::facts& view,
                                                     const allot::job_record& job) const {
    const double needed = watts_a_gpu * (view.held_gpus() + job.size.gpus);
    if (needed <= watts || job.is_running()) return std::nullopt;
    return allot::refusal{
        .rule = "watts", .needed = needed, .limit = watts, .covers = allot::scope::shape};
  }
};
