#pragma once

#include <allot/engine/detail/queue/turns.hpp>

namespace allot::detail {

template <class Engine>
queue_scan::next offer_loan(Engine& engine, watched_pool& pool, queue_scan& scan,
                            const queue_scan::turn& own) {
  using next = queue_scan::next;
  cycle<Engine> now{engine};
  const shape& form = own.line.shape;
  if (form.needs != need::start || (form.kind.is_funded && !form.kind.resumable)) return next::lane;
  if (!detail::has_block(engine, pool, own.line)) {
    scan.rule_out(pool.unfit());
    return next::lane;
  }
  if (has_failed(engine, scan, own.line)) return next::lane;
  const job_record& job = own.job;
  scan.begin_searches();
  if (const block* gpus = now.find_loan(job)) {
    const auto refused = now.refusal_for(job);
    if (refused && !refused->may_borrow) return after_refusal(engine, scan, job, *refused);
    if (now.enact([&](auto& change) { return change.lend(job, *gpus); })) return next::restart;
  }
  if (!Engine::template only_shapes<role::lender>) return scan.set_aside(job);
  const search_trace& trace = engine.work.trace;
  return after_failure(engine, scan, own,
                       job.is_funded()
                           ? failure{form, trace, now.loan_for(job).value_or(duration{})}
                           : failure{form, trace});
}

/// Offers the GPUs that still idle to each job in its turn. The lenders say who may have them.
template <class Engine>
void lending_pass(Engine& engine) {
  using next = queue_scan::next;
  for (next end = next::restart; end == next::restart && engine.queue.size() > 0;) {
    if (engine.nodes().free_gpus() == 0) return;
    forget_blocks(engine, !Engine::takes_tightest);
    watched_pool& pool = engine.work.vacant.catch_up(engine.nodes());
    const gpu_pool& vacant = pool.gpus();
    const int widest = std::min(vacant.count(), engine.widest(vacant));
    if (widest == 0) return;
    shape_set fitting =
        engine.queue.shapes().up_to(widest) - pool.unfit() - engine.queue.shapes().fragile();
    if (engine.counts_resources()) fitting -= starved_shapes(engine, vacant);
    queue_scan scan{engine, fitting};
    end = scan.run(
        [&](const queue_scan::turn& own) { return detail::offer_loan(engine, pool, scan, own); });
  }
}

}  // namespace allot::detail
