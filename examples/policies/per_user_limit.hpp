#pragma once

#include <allot/policy.hpp>

/// No user holds more than `gpus` at once.
struct per_user_limit {
  using roles = allot::roles<allot::role::gate>;

  int gpus = 16;

  [[nodiscard]] std::optional<allot::refusal> refuse(const allot::facts& view,
                                                     const allot::job_record& job) const {
    int total = job.size.gpus;
    view.each_run([&](const allot::run_record& run) {
      if (run.job != job.handle && view[run.job].user == job.user) total += run.width;
    });
    if (total <= gpus) return std::nullopt;
    return allot::refusal{.rule = "GPUs for one user", .needed = 1.0 * total, .limit = 1.0 * gpus};
  }
};
