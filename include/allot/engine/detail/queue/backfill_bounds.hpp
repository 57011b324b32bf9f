#pragma once

#include <allot/engine/detail/state/engine_state.hpp>

/// Cheap bounds on what a funded job could start on, so that most searches need not be made.
namespace allot::detail {

/// At least the GPUs that a protected job whose span lies in the band could backfill.
[[nodiscard]] watched_pool& backfill_for(engine_state& state, std::size_t band);

/// Call this before a pass reads which shapes a pool has a block for. It forgets those whose
/// numbers have changed, or `all`, where a placer may have changed its mind.
void forget_blocks(engine_state& state, bool all);

/// The protected shapes that earlier passes found no block for, where that still holds.
[[nodiscard]] shape_set known_unfit(engine_state& state);

/// The GPUs of the job's reservation that are free or preemptible, on nodes that have at least
/// `least_part` such GPUs.
[[nodiscard]] int reserved_of_use(const engine_state& state, const job_record& job, int least_part);

/// What `ask` says of the band's pool, with the free and preemptible GPUs of the job's
/// reservation.
[[nodiscard]] bool with_reservation(engine_state& state, const job_record& job, std::size_t band,
                                    auto ask) {
  gpu_pool& pool = backfill_for(state, band).gpus();
  buffer<slice>& before = state.work.slices;
  before.clear();
  for (const slice& part : state.held[job.claim].to_clear()) {
    before.push_back({part.node, pool[part.node]});
    pool.set(part.node, pool[part.node] | (part.gpus & state.nodes()[part.node].reclaimable()));
  }
  const bool answer = ask(pool);
  for (const slice& part : before) pool.set(part.node, part.gpus);
  return answer;
}

/// The shapes for which no node with a `vacant` GPU has the CPUs and memory, even for that one.
[[nodiscard]] shape_set starved_shapes(const engine_state& state, const gpu_pool& vacant);

/// Parks a job that has too few GPUs even with `reserved` of its own. Returns whether it did.
bool park(engine_state& state, const job_record& job, int reserved, int least_part);

/// Gives turns again to the parked jobs that now have what they lacked.
void unpark(engine_state& state);

#ifdef ALLOT_DEFINITIONS
ALLOT_COMMON watched_pool& backfill_for(engine_state& state, std::size_t band) {
  return state.work.backfill[band].catch_up(state.nodes(), state.now(), least_span(band));
}

ALLOT_COMMON void forget_blocks(engine_state& state, bool all) {
  const shape_set renumbered =
      state.queue.shapes().take_renumbered() | (all ? shape_set::all() : shape_set{});
  if (!renumbered.any()) return;
  state.work.vacant.forget(renumbered);
  for (watched_pool& pool : state.work.backfill) pool.forget(renumbered);
}

ALLOT_COMMON shape_set known_unfit(engine_state& state) {
  workspace& work = state.work;
  shape_set all;
  for (std::uint64_t left = work.bands_with_unfit; left != 0;) {
    const std::size_t band = take_bit(left);
    const shape_set unfit =
        backfill_for(state, band).unfit() & state.queue.shapes().from_band(band);
    if (!unfit.any()) work.bands_with_unfit &= ~(std::uint64_t{1} << band);
    all |= unfit;
  }
  return all;
}

ALLOT_COMMON int reserved_of_use(const engine_state& state, const job_record& job, int least_part) {
  int count = 0;
  for (const slice& part : state.held[job.claim].to_clear()) {
    const gpu_mask reclaimable = state.nodes()[part.node].reclaimable();
    if (std::popcount(reclaimable) >= least_part) count += std::popcount(part.gpus & reclaimable);
  }
  return count;
}

ALLOT_COMMON shape_set starved_shapes(const engine_state& state, const gpu_pool& vacant) {
  const node_table& nodes = state.nodes();
  shape_set starved = state.queue.shapes().up_to(max_cluster_gpus);
  vacant.each_node(
      [&](node_id node) { starved -= state.queue.shapes().served_by(nodes.spare(node)); });
  return starved;
}

/// The GPUs of a backfill pool that a parked job counts on.
[[nodiscard]] inline int supply(engine_state& state, parked_reservations::source from) {
  const gpu_pool& pool = backfill_for(state, from.band).gpus();
  return from.whole_nodes ? pool.whole_gpus() : pool.count();
}

ALLOT_COMMON bool park(engine_state& state, const job_record& job, int reserved, int least_part) {
  const parked_reservations::source from{band_of(job.span()),
                                         least_part >= state.cluster().largest_node()};
  const int lacking = job.size.gpus - reserved;
  if (job.shield() == duration::zero() || lacking <= supply(state, from)) return false;
  state.queue.parked().add(job.claim, job.account, from, lacking);
  return true;
}

ALLOT_COMMON void unpark(engine_state& state) {
  state.queue.parked().unpark([&](parked_reservations::source from) { return supply(state, from); },
                              [&](account_id account) { state.queue.retry_reservations(account); });
}
#endif

}  // namespace allot::detail
