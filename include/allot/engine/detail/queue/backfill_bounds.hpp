#pragma once

#include <allot/engine/detail/state/engine_state.hpp>

/// Cheap bounds on what a funded job could start on, so that most searches need not be made.
namespace allot::detail {

[[nodiscard]] const gpu_pool& backfill_pool(engine_state& state, duration span);

/// The GPUs of the job's own reservation that are free or preemptible.
[[nodiscard]] int reserved_and_reclaimable(const engine_state& state, const job_record& job);

/// `pool` together with those GPUs; or null if they add nothing, or too few.
[[nodiscard]] const gpu_pool* with_reservation(engine_state& state, const job_record& job,
                                               const gpu_pool& pool);

/// The shapes for which no node with a free GPU has the CPUs and memory, even for that one.
[[nodiscard]] shape_set starved_shapes(const engine_state& state);

/// Parks a job that has too few GPUs even with its reservation. Returns whether it did.
bool park(engine_state& state, const job_record& job, duration span);

/// Gives turns again to the parked jobs that now have what they lacked.
void unpark(engine_state& state);

#ifdef ALLOT_DEFINITIONS
ALLOT_COMMON const gpu_pool& backfill_pool(engine_state& state, duration span) {
  return state.work.backfill.pool_for(state.nodes(), state.now(), span);
}

ALLOT_COMMON int reserved_and_reclaimable(const engine_state& state, const job_record& job) {
  if (!job.has_claim()) return 0;
  int count = 0;
  for (const slice& part : state.held[job.claim].to_clear()) {
    count += std::popcount(part.gpus & state.nodes()[part.node].reclaimable());
  }
  return count;
}

ALLOT_COMMON const gpu_pool* with_reservation(engine_state& state, const job_record& job,
                                              const gpu_pool& pool) {
  const int own = reserved_and_reclaimable(state, job);
  if (own == 0 || job.size.gpus > pool.count() + own) return nullptr;
  gpu_pool& wider = state.work.wider = pool;
  for (const slice& part : state.held[job.claim].to_clear()) {
    wider.set(part.node, wider[part.node] | (part.gpus & state.nodes()[part.node].reclaimable()));
  }
  return &wider;
}

ALLOT_COMMON shape_set starved_shapes(const engine_state& state) {
  const node_table& nodes = state.nodes();
  shape_set starved = state.queue.shapes().up_to(max_cluster_gpus);
  const auto serve = [&](node_id node) {
    starved -= state.queue.shapes().served_by(nodes.spare(node));
    return false;
  };
  nodes.open().each_node(serve);
  any_node(nodes.claimed_free(), nodes.claimed_free(), serve);
  return starved;
}

ALLOT_COMMON bool park(engine_state& state, const job_record& job, duration span) {
  const int lacking = job.size.gpus - reserved_and_reclaimable(state, job);
  if (job.shield() == duration::zero() || lacking <= backfill_pool(state, span).count())
    return false;
  state.queue.parked().add(job.claim, job.account, span, lacking);
  return true;
}

ALLOT_COMMON void unpark(engine_state& state) {
  state.queue.parked().unpark([&](duration span) { return backfill_pool(state, span).count(); },
                              [&](account_id account) { state.queue.retry_reservations(account); });
}
#endif

}  // namespace allot::detail
