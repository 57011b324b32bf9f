#pragma once

#include <allot/engine/detail/queue/turns.hpp>

namespace allot::detail {

/// Tries the jobs of a booking's account on its nodes, each in its turn: on free GPUs if
/// `at_once`, else by the remedies too. No planner sees booked nodes, so all keep to bookings.
template <class Engine>
class booking_pass {
 public:
  booking_pass(Engine& engine, const booking_record& booking, bool at_once)
      : engine_{engine},
        cycle_{engine},
        booking_{booking},
        inside_{engine.bookings, booking, at_once},
        at_once_{at_once} {}

  void run() {
    for (next end = next::restart;
         end == next::restart && engine_.queue.size() > 0 && has_room();) {
      first_start_ = never;
      overtakes_ = false;
      queue_scan scan{engine_, engine_.queue.shapes().up_to(booking_.gpus.count())};
      end = scan.run([&](const queue_scan::turn& own) { return take(scan, own.job); });
    }
  }

 private:
  using next = queue_scan::next;

  [[nodiscard]] bool has_room() const {
    return std::ranges::any_of(booking_.gpus, [this](const slice& part) {
      const node_table::node_state& node = engine_.nodes()[part.node];
      return (at_once_ ? node.free() : node.reclaimable()) != 0;
    });
  }

  next take(queue_scan& scan, const job_record& job) {
    if (job.size.gpus > booking_.gpus.count()) return next::lane;
    if (cycle_.booking_for(job) == nullptr) {
      overtakes_ = overtakes_ || (job.is_funded() && !cycle_.refusal_for(job));
      return next::lane;
    }
    if (!is_in_time(job, cycle_.booked_start(job))) return next::lane;
    const std::optional<refusal> refused = cycle_.refusal_for(job);
    if (refused && refused->may_borrow && cycle_.try_lend(job)) return next::restart;
    if (refused) return scan.skip(job, *refused);
    if (cycle_.try_start(job) || (!at_once_ && cycle_.try_remedies(job))) return next::restart;
    if (first_start_ == never && job.is_funded()) wait_for(job);
    const bool filtered = engine_.is_filtered(job) && !Engine::template only_shapes<role::filter>;
    return is_predictable<Engine> && !filtered && !minds_bookings(engine_, job)
               ? next::lane
               : scan.set_aside(job);
  }

  /// A job must not delay the first that waits for room here. Nor may a short booking buy a long
  /// promise ahead of other accounts.
  [[nodiscard]] bool is_in_time(const job_record& job, instant start) const {
    const instant ends = start + job.span();
    return ends <= first_start_ && !(overtakes_ && ends > overhang_ends(booking_, job));
  }

  void wait_for(const job_record& job) {
    const room* found = cycle_.find_soonest(job, [&](const run_record& run) {
      if (run.is_replica()) return never;
      const bool stays = run.safe_until != never && (cycle_[run.job].is_fragile() ||
                                                     cycle_.displaces(job, run) == cause::none);
      return stays ? cycle_.presumed_end(run) : cycle_.clears_at(run);
    });
    if (found != nullptr && found->clear_at < booking_.until && is_in_time(job, found->clear_at))
      first_start_ = found->clear_at;
  }

  Engine& engine_;
  cycle<Engine> cycle_;
  const booking_record& booking_;
  booking_table::visit inside_;
  bool at_once_;
  /// When the first job that does not fit is expected to.
  instant first_start_ = never;
  /// Whether a job of another account has had its turn, and still waits.
  bool overtakes_ = false;
};

template <class Engine>
void fill_bookings(Engine& engine, bool at_once) {
  for (const booking_record& booking : engine.bookings.all()) {
    if (booking.begun && booking.account) booking_pass<Engine>{engine, booking, at_once}.run();
  }
}

}  // namespace allot::detail
