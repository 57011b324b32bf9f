#pragma once

#include <allot/engine/cycle.hpp>
#include <allot/engine/detail/queue/queue_walk.hpp>

namespace allot::detail {

/// Tries the jobs of a booking's account on its nodes, each in its turn: on free GPUs if
/// `at_once`, else by the remedies too. No planner sees booked nodes, so all keep to bookings.
template <class Engine>
void booking_pass(Engine& engine, const booking_record& booking, bool at_once) {
  using next = queue_scan::next;
  cycle<Engine> now{engine};
  const booking_table::visit inside{engine.bookings, booking, at_once};
  for (next end = next::restart; end == next::restart && engine.queue.size() > 0;) {
    int gpus = 0;
    for (const slice& part : booking.gpus) {
      const node_table::node_state& node = engine.nodes()[part.node];
      gpus += std::popcount(at_once ? node.free() : node.reclaimable());
    }
    if (gpus == 0) return;
    shape_set fitting = engine.queue.shapes().up_to(gpus);
    queue_scan scan{engine, fitting.set(shape_table::borrowing, false), {}, false};
    end = scan.run([&](const queue_scan::turn& own) {
      const job_record& job = own.job;
      if (now.booking_for(job) == nullptr || job.size.gpus > gpus) return next::lane;
      const std::optional<refusal> refused = now.refusal_for(job);
      if (refused && refused->may_borrow && now.try_lend(job)) return next::restart;
      if (refused) return scan.skip(job, *refused);
      if (now.try_start(job) || (!at_once && now.try_remedies(job))) return next::restart;
      const bool filtered = engine.is_filtered(job) && !Engine::template only_shapes<role::filter>;
      return is_predictable<Engine> && !filtered ? next::lane : scan.set_aside(job);
    });
  }
}

template <class Engine>
void fill_bookings(Engine& engine, bool at_once) {
  for (const booking_record& booking : engine.bookings.all()) {
    if (booking.begun && booking.account) detail::booking_pass(engine, booking, at_once);
  }
}

}  // namespace allot::detail
