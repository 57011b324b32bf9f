#pragma once

#include <allot/policy/detail/horizon/board.hpp>

namespace allot::detail {

/// Whether nothing but runs that have overrun keeps the job from its block at the time planned.
[[nodiscard]] bool is_intact(const auto& view, const auto& drawn, const planner_memory::pin& pin,
                             const job_record& job) {
  const instant due = std::max(pin.from, view.now());
  bool intact = view.is_healthy(pin.gpus) && !view.is_barred(job, pin.gpus, due);
  for (const slice& part : pin.gpus) intact = intact && view.allows(job, part.node);
  view.each_holder(pin.gpus, [&](const run_record& run) {
    const bool overran = !run.is_replica() && run.started + view[run.job].expected <= due;
    intact = intact && (overran || drawn.clears_at(run) <= due);
  });
  return intact;
}

/// Keeps the block that clears soonest for a job that cannot start, and returns its spot: empty if
/// no block will do, and nowhere if that is beyond the grid's starts.
///
/// If the runs in the way of an `overdue` job overrun, its block still closes at the time first
/// planned, so that it cannot be put off for ever.
template <class Cycle>
std::optional<grid_spot> pin_block(Cycle& cycle, planner_memory& memory, board<Cycle>& drawn,
                                   const job_record& job, bool overdue) {
  if (!drawn.fits_beside_services(job)) return std::nullopt;
  const room* found =
      cycle.find_soonest(job, [&](const run_record& run) { return drawn.clears_at(run); });
  std::optional<planner_memory::pin>& pin = memory.pinned;
  const bool stands = overdue && pin && pin->sequence == job.sequence &&
                      (found == nullptr || found->clear_at > std::max(pin->from, cycle.now())) &&
                      is_intact(cycle, drawn, *pin, job);
  if (!stands && found == nullptr) return std::nullopt;
  if (!stands) pin = {job.id, job.sequence, found->gpus, found->clear_at};
  block closed = stands ? pin->gpus : found->to_clear();
  // Any other job on its nodes could take the CPUs or the memory that it waits for.
  for (const slice& part : pin->gpus) {
    if (overdue && job.per_gpu.any()) closed.add({part.node, all_gpus});
  }

  grid_job wanted = drawn.on_grid(job);
  const block_menu only{.size = job.size,
                        .runs = std::vector<std::uint64_t>(memory.layout.words())};
  wanted.menu = &only;
  wanted.extra = drawn.keep(pin->gpus);
  const grid_spot spot = memory.base.earliest(wanted, false, drawn.starts(), memory.guards);
  // Where it waits for a trough in demand, its GPUs can work until then.
  const bool later = !overdue && spot.slot != grid_spot::nowhere &&
                     spot.slot > drawn.slots_for(pin->from - cycle.now());
  memory.base.close(closed, (later ? drawn.time_of(spot.slot) : pin->from) - cycle.now(),
                    spot.slot);
  memory.base.put(wanted, spot);
  return spot;
}

}  // namespace allot::detail
