#pragma once

#include <allot/policy.hpp>

/// Least attained service: inside an account, the job that has had the fewest GPU-hours goes first,
/// and displaces one that has had over twice as many. Short jobs end soon, with no estimates.
struct least_attained {
  using roles = allot::roles<allot::role::ordering, allot::role::displacement>;

  [[nodiscard]] static allot::sort_key key(const allot::facts& /*view*/,
                                           const allot::job_record& job) {
    return {job.size.gpus * allot::to_hours(job.worked)};
  }

  [[nodiscard]] static allot::cause displaces(const allot::facts& view,
                                              const allot::job_record& job,
                                              const allot::run_record& run) {
    const allot::job_record& holder = view[run.job];
    const double attained = run.width * allot::to_hours(holder.worked + view.now() - run.started);
    const bool yields = job.is_funded() && holder.account == job.account && holder.resumable &&
                        attained > 2 * key(view, job)[0];
    return yields ? allot::cause::rule : allot::cause::none;
  }
};
