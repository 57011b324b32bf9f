#pragma once

#include <allot/policy.hpp>

namespace allot::testing::detail {

/// A gate as a user would write it, which the check adds to every composition.
struct gpus_per_user {
  using roles = allot::roles<role::gate, role::guarantor>;

  /// 0 turns it off.
  int most = 0;

  [[nodiscard]] bool honours_claim(const facts& /*view*/, const job_record& /*job*/) const {
    return most == 0;
  }

  [[nodiscard]] std::optional<refusal> refuse(const facts& view, const job_record& job) const {
    if (most == 0) return std::nullopt;
    int total = job.size.gpus;
    view.each_run([&](const run_record& run) {
      if (run.job != job.handle && view[run.job].user == job.user) total += run.width;
    });
    if (total <= most) return std::nullopt;
    return refusal{.rule = "GPUs for one user", .needed = 1.0 * total, .limit = 1.0 * most};
  }
};

}  // namespace allot::testing::detail
