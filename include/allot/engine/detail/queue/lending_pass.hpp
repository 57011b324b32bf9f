#pragma once

#include <allot/engine/cycle.hpp>
#include <allot/engine/detail/queue/backfill_bounds.hpp>
#include <allot/engine/detail/queue/queue_scan.hpp>

namespace allot::detail {

/// Offers the GPUs that still idle to each job in its turn. The lenders say who may have them.
template <class Engine>
void lending_pass(Engine& engine) {
  using next = queue_scan::next;
  cycle<Engine> now{engine};
  for (next end = next::restart; end == next::restart && engine.queue.size() > 0;) {
    const int widest = std::min(now.free_gpus(), engine.widest(engine.nodes().reclaimable()));
    if (widest == 0) return;
    shape_set fitting = engine.queue.shapes().up_to(widest);
    if (engine.counts_resources()) fitting -= starved_shapes(engine);
    queue_scan scan{engine, fitting.set(shape_table::borrowing, false), {}, false};
    end = scan.run([&](const queue_scan::turn& own) {
      const job_record& job = own.job;
      if (job.has_claim() || job.size.piece() > widest) return next::lane;
      const auto refused = now.refusal_for(job);
      if (refused && !refused->may_borrow) return scan.skip(job, *refused);
      scan.begin_searches();
      if (now.try_lend(job)) return next::restart;
      const bool filtered = engine.is_filtered(job);
      if (!Engine::template only_shapes<role::lender> ||
          (filtered && !Engine::template only_shapes<role::filter>))
        return scan.set_aside(job);
      if (!filtered) scan.rule_out(own.line);
      return next::lane;
    });
  }
}

}  // namespace allot::detail
