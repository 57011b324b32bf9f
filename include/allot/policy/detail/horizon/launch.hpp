#pragma once

#include <allot/policy/detail/horizon/board.hpp>
#include <allot/policy/preempt.hpp>

namespace allot::detail {

/// `gpus`, with the unfunded runs that must leave: those on them, and as many beside them as the
/// job's CPUs and memory need.
[[nodiscard]] inline room room_on(const facts& view, const job_record& job, const block& gpus) {
  room found{.gpus = gpus};
  block cleared = gpus;
  for (const slice& part : gpus) {
    resources spare = view.spare_on(part.node);
    const auto free_up = [&](const run_record& run) {
      spare += run.per_gpu * std::popcount(run.gpus.on(part.node));
    };
    view.each_holder(block{part}, free_up);
    view.each_holder(block{{part.node, ~part.gpus}}, [&](const run_record& run) {
      const gpu_mask held = run.gpus.on(part.node);
      if (!gives_way(run) || !run.per_gpu.any() || (held & part.gpus) != 0 ||
          (held & view.timeline().needed_before(part.node, view.now() + job.span())) != 0 ||
          fits_in(job.per_gpu * std::popcount(part.gpus), spare))
        return;
      free_up(run);
      cleared.add({part.node, held});
    });
  }
  view.each_holder(cleared, [&](const run_record& run) {
    if (gives_way(run) && run.deadline == never) found.victims.push_back(run.handle);
  });
  if (cleared != gpus) found.widened = cleared;
  return found;
}

/// Starts a job on `gpus`, or hands them over to it as replicas move and unfunded runs leave.
/// `planned` is the grid with the job on it.
template <class Cycle>
bool launch(Cycle& cycle, const fluid_services<Cycle>& services, const job_record& job,
            const block& gpus, const planned_use& planned) {
  if (cycle.is_free(gpus) && cycle.enact([&](auto& change) { return change.start(job, gpus); }))
    return true;
  const room found = room_on(cycle, job, gpus);
  const auto why = [](const run_record& /*run*/) { return cause::unfunded; };
  return !cycle.is_free(found.to_clear()) && cycle.enact([&](auto& change) {
    return services.move_off(change, gpus, planned) && clear_room(cycle, change, job, found, why);
  });
}

}  // namespace allot::detail
