#pragma once

#include <allot/engine/detail/queue/prospects.hpp>

namespace allot::detail {

/// The default planner. Each job in its turn meets the gates, the placers and the remedies. After
/// each grant the walk begins again from the top, since ranks have moved.
template <class Engine>
class queue_walk {
 public:
  explicit queue_walk(Engine& engine) : engine_{engine}, cycle_{engine} {}

  /// Returns false if a policy said that nobody may overtake the first job.
  bool run() {
    engine_.queue.end_holds(engine_.now(), engine_.time.next_tick());
    next end = next::restart;
    while (end == next::restart && engine_.queue.size() > 0) {
      prospects<Engine> hopes{engine_};
      unpark(engine_);
      queue_scan scan{engine_, hopes.fitting(), hopes.fitting(), shut(),
                      Engine::template has<role::blockage>};
      forget_blocks(engine_, !Engine::takes_tightest);
      scan.rule_out(known_unfit(engine_));
      end = scan.run([&](const turn& own) { return take(scan, hopes, own); });
    }
    return end != next::stop;
  }

 private:
  using next = queue_scan::next;
  using turn = queue_scan::turn;

  /// The shapes whose lanes, if they were held back, still are.
  [[nodiscard]] shape_set shut() const {
    const int borrowed = engine_.holds_back_from();
    return borrowed <= 0 ? shape_set::all() : engine_.queue.shapes().borrowing(borrowed);
  }

  next take(queue_scan& scan, prospects<Engine>& hopes, const turn& own) {
    const job_record& job = own.job;
    if (own.line.shape.needs == need::funding) return fund(scan, job);
    if (prospects<Engine>::leaves_unfunded && !own.line.shape.kind.is_funded) return next::lane;
    const bool hopeful = hopes.may_fit(scan, own);
    if (!hopeful && !own.first) return next::lane;
    if (const auto refused = cycle_.refusal_for(job)) return turn_away(scan, job, *refused);
    scan.begin_searches();
    if (hopeful && (cycle_.try_start(job) || cycle_.try_remedies(job))) return next::restart;
    if (std::exchange(own.first, false)) {
      // What that searches for says nothing about the failure.
      const search_trace trace = engine_.work.trace;
      const verdict answer = cycle_.blocked(job);
      engine_.work.trace = trace;
      if (answer == verdict::acted) return next::restart;
      if (answer == verdict::stop) return next::stop;
      scan.keep_front(answer == verdict::next_account);
    }
    if (!hopeful) return next::lane;
    if (!is_predictable<Engine> || minds_bookings(engine_, job)) return scan.set_aside(job);
    return after_failure(engine_, scan, own, {own.line.shape, engine_.work.trace},
                         hopes.is_typical(job));
  }

  next fund(queue_scan& scan, const job_record& job) {
    if (const auto refused = cycle_.refusal_for(job)) return turn_away(scan, job, *refused);
    if (cycle_.try_fund(job)) return next::restart;
    if (engine_.is_filtered(job)) return scan.set_aside(job);
    // No gate or filter refused, so a claim is in the way. The job queues again when that goes.
    engine_.queue.remove(job.handle);
    return next::same_place;
  }

  next turn_away(queue_scan& scan, const job_record& job, const refusal& refused) {
    // Another gate may have refused, and for this job alone.
    const bool is_shut = (job.is_running() ? job.size.gpus : 0) >= engine_.holds_back_from();
    const instant until = is_shut ? engine_.holds_back_until(job) : instant{};
    if (until <= engine_.now()) return after_refusal(engine_, scan, job, refused);
    // Ending a hold costs a sweep, so none is made for less than a tick.
    if (until <= engine_.time.next_tick()) return next::lane;
    engine_.queue.hold_back(job.account, until);
    return next::held_back;
  }

  Engine& engine_;
  cycle<Engine> cycle_;
};

}  // namespace allot::detail
