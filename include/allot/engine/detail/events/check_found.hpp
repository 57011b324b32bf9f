#pragma once

#include <allot/core/past.hpp>
#include <allot/engine/detail/events/refusals.hpp>
#include <allot/engine/detail/state/engine_state.hpp>

/// Whether what a host says has happened can be true.
namespace allot::detail {

/// Whether a run of `width` GPUs could be on `gpus`, once the runs in `moving` are gone.
inline status check_block(const engine_state& state, job_id id, int width, const block& gpus,
                          std::span<const placement> moving = {}) {
  if (!state.nodes().has(gpus)) {
    return about_job(error_code::unknown, id, " is on GPUs that the cluster does not have");
  }
  if (gpus.count() != width) {
    return about_job(
        error_code::invalid, id,
        join({" asks for ", counted(width, "GPU"), ", but is on ", std::to_string(gpus.count())}));
  }
  status answer;
  state.held.each_holder(gpus, [&](const run_record& other) {
    for (const placement& next : moving) {
      if (next.run == other.id) return;
    }
    answer = about_job(error_code::invalid, id,
                       join({" is on GPUs that job ", std::to_string(other.id.job), " holds"}));
  });
  return answer;
}

inline status check_found(const engine_state& state, job_id id, int width, const found_run& found) {
  if (!in_range(found.started) || !in_range(found.funded.value_or(instant{})) ||
      !in_range(found.deadline.value_or(instant{})))
    return bad_time();
  return check_block(state, id, width, found.gpus);
}

inline status check_placements(const engine_state& state, std::span<const placement> runs) {
  for (const placement& next : runs) {
    const run_record* run = state.find_run(next.run);
    if (run == nullptr) return stale_run(next.run);
    status checked = check_block(state, next.run.job, run->width, next.gpus, runs);
    if (!checked) return checked;
    for (const placement& earlier : std::span{runs.data(), &next}) {
      if (earlier.run == next.run || earlier.gpus.overlaps(next.gpus)) {
        return about_job(error_code::invalid, next.run.job,
                         " is listed twice, or shares GPUs with another");
      }
    }
  }
  return {};
}

}  // namespace allot::detail
