#pragma once

#include <allot/engine/cycle.hpp>
#include <allot/engine/detail/queue/backfill_bounds.hpp>
#include <allot/engine/detail/queue/queue_scan.hpp>

namespace allot::detail {

template <class Engine, class... Roles>
inline constexpr bool all_read_only_shapes = (Engine::template only_shapes<Roles> && ...);

/// Whether one job's failure speaks for the later ones of its shape.
template <class Engine>
inline constexpr bool is_predictable =
    all_read_only_shapes<Engine, role::remedy, role::displacement>;

/// Whether the job's own limit, which is no part of its shape, says how near a booking it may
/// start.
[[nodiscard]] inline bool minds_bookings(const engine_state& state, const job_record& job) {
  return job.can_be_killed() && !state.bookings.all().empty();
}

/// The default planner. Each job in its turn meets the gates, the placers and the remedies. After
/// each grant the walk begins again from the top, since ranks have moved.
template <class Engine>
class queue_walk {
 public:
  explicit queue_walk(Engine& engine) : engine_{engine}, cycle_{engine} {}

  /// Returns false if a policy said that nobody may overtake the first job.
  bool run() {
    next end = next::restart;
    while (end == next::restart && engine_.queue.size() > 0) {
      widest_ = widest();
      fitting_ = engine_.queue.shapes().up_to(widest_);
      if (leaves_unfunded) fitting_ -= engine_.queue.shapes().unfunded();
      unpark(engine_);
      queue_scan scan{engine_, fitting_, fitting_, Engine::template has<role::blockage>};
      end = scan.run([&](const turn& own) { return take(scan, own); });
    }
    return end != next::stop;
  }

 private:
  using next = queue_scan::next;
  using turn = queue_scan::turn;

  /// Lenders place unfunded jobs afterwards.
  static constexpr bool leaves_unfunded = Engine::template has<role::lender>;
  /// Whether no remedy can use GPUs that are protected or claimed.
  static constexpr bool bounded = Engine::template only_shapes<role::remedy>;

  /// No wider block can be had in this pass.
  [[nodiscard]] int widest() const {
    if (!bounded) return max_cluster_gpus;
    const int most = engine_.widest(engine_.nodes().reclaimable());
    return Engine::template has<role::remedy> ? most : std::min(most, cycle_.free_gpus());
  }

  next take(queue_scan& scan, const turn& own) {
    const job_record& job = own.job;
    if (own.line.shape.needs == need::funding) return fund(scan, job);
    if (leaves_unfunded && own.line.shape.min_runtime == duration::zero()) return next::lane;
    const bool hopeful = may_fit(scan, own);
    if (!hopeful && !own.first) return next::lane;
    if (const auto refused = cycle_.refusal_for(job)) return scan.skip(job, *refused);
    scan.begin_searches();
    if (hopeful && (cycle_.try_start(job) || cycle_.try_remedies(job))) return next::restart;
    if (std::exchange(own.first, false)) {
      const verdict answer = cycle_.blocked(job);
      if (answer == verdict::acted) return next::restart;
      if (answer == verdict::stop) return next::stop;
      scan.keep_front(answer == verdict::next_account);
    }
    if (!hopeful) return next::lane;
    const bool filtered = engine_.is_filtered(job);
    if (!is_predictable<Engine> || minds_bookings(engine_, job) ||
        (filtered && !Engine::template only_shapes<role::filter>))
      return scan.set_aside(job);
    // Another job could use the CPUs of this one's reservation for a while, which it cannot.
    const bool is_typical =
        reserved_and_reclaimable(engine_, job) == 0 && !(job.has_claim() && job.per_gpu.any());
    if (!filtered && is_typical) scan.rule_out(own.line);
    return next::lane;
  }

  next fund(queue_scan& scan, const job_record& job) {
    if (const auto refused = cycle_.refusal_for(job)) return scan.skip(job, *refused);
    if (cycle_.try_fund(job)) return next::restart;
    if (engine_.is_filtered(job)) return scan.set_aside(job);
    // No gate or filter refused, so a claim is in the way. The job queues again when that goes.
    engine_.queue.remove(job.handle);
    return next::same_place;
  }

  /// Whether a search is worth making. It also clears `own.retry` where no retry could help.
  bool may_fit(queue_scan& scan, const turn& own) {
    const auto& [line, job, first, retry] = own;
    // Most turns end here, so this reads the lane and leaves the job's record out of the cache.
    if (bounded && retry && line.shape.needs == need::reserved_start)
      retry = !park(engine_, job, line.shape.span);
    if (!fitting_[line.bit] || line.shape.size.piece() > widest_) return false;
    if (scan.has_failed(line)) {
      retry = retry && has_own_gpus(job);
      if (!retry) return false;
    }
    return !bounded || may_backfill(scan, line, job);
  }

  /// Whether claims leave the job a wide enough block. If not, every shape of its span that is as
  /// wide is ruled out with it.
  bool may_backfill(queue_scan& scan, const lane& line, const job_record& job) {
    if (line.bit == shape_table::unlisted || job.shield() == duration::zero()) return true;
    const gpu_pool& pool = backfill_pool(engine_, line.shape.span);
    const int widest = engine_.widest(pool);
    if (job.size.piece() <= widest) return true;
    const shape_table& shapes = engine_.queue.shapes();
    scan.rule_out(shapes.same_span(line.bit) - shapes.up_to(widest) - shapes.unfunded());
    const gpu_pool* wider = with_reservation(engine_, job, pool);
    return wider != nullptr && job.size.piece() <= engine_.widest(*wider);
  }

  /// Whether the job could use GPUs that an earlier job of its shape could not: those of its
  /// reservation, or of its account's runs that it may preempt.
  [[nodiscard]] bool has_own_gpus(const job_record& job) const {
    if (reserved_and_reclaimable(engine_, job) > 0) return true;
    for (const run_handle run : engine_.held.expired(job.account)) {
      if (cycle_.displaces(job, cycle_[run]) != cause::none) return true;
    }
    return false;
  }

  Engine& engine_;
  cycle<Engine> cycle_;
  int widest_ = 0;
  /// The shapes that are no wider than that.
  shape_set fitting_;
};

}  // namespace allot::detail
