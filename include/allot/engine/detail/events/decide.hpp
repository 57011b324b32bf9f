#pragma once

#include <allot/engine/detail/queue/booking_pass.hpp>
#include <allot/engine/detail/queue/lending_pass.hpp>
#include <allot/engine/detail/queue/queue_walk.hpp>

namespace allot::detail {

/// Starts each job whose GPUs have all been released for it.
template <class Engine>
void complete_hand_overs(Engine& engine) {
  cycle<Engine> now{engine};
  for (const claim_handle handle : engine.ready_hand_overs()) {
    const claim_record& claim = now[handle];
    const job_record& job = now[claim.job];
    const std::optional<refusal> refused = now.refusal_for(job);
    const bool allowed = !refused || refused->may_borrow;
    if (!allowed || !now.enact([&](auto& change) {
          return claim.funded ? change.start(job, claim.gpus) : change.lend(job, claim.gpus);
        })) {
      detail::drop_claim(engine, handle, allowed);
    }
  }
}

/// One decision: time, evictions, hand-overs, upkeep, the planner, bookings, and what follows its
/// grants.
template <class Engine>
void run_cycle(Engine& engine, instant time) {
  detail::advance(engine, time);
  if (!engine.time.is_decision_due()) return;
  engine.time.begin_decision();
  engine.held.pin_runs();
  cycle<Engine> now{engine};

  now.enact([](proposals& change) { return detail::propose_evictions(change); });
  detail::complete_hand_overs(engine);
  engine.template each<role::upkeep>([&](const auto& policy) { policy.upkeep(now); });
  detail::fill_bookings(engine, true);
  if constexpr (Engine::template has<role::planner>) {
    engine.template each<role::planner>([&](const auto& policy) { policy.plan(now); });
  } else {
    now.walk_queue();
  }
  // Only now, so that nobody yields inside a booking to a job that had room outside it.
  detail::fill_bookings(engine, false);
  // A policy may have handed over GPUs that were free already.
  detail::complete_hand_overs(engine);
  for (const booking_record& booking : engine.bookings.all()) {
    now.enact([&](proposals& change) { return detail::propose_clearing(change, booking); });
  }
  engine.template each<role::follow_up>([&](const auto& policy) { policy.follow_up(now); });
  engine.timers.drop_stale(engine.held);
}

/// If a hook throws, what was decided until then stands, and the next call delivers it. That call
/// returns even if a hook throws again, or the host might never hear.
void decide(auto& engine, instant time) {
  const bool owed = engine.clear_delivered();
  engine.errors.resume();
  engine.errors.guard([&] { detail::run_cycle(engine, time); });
  if (!engine.errors.any()) return;
  engine.requeue_set_aside();
  engine.time.note_change();
  if (owed) return engine.errors.postpone();
  engine.decisions.hold_back();
  engine.errors.pass_on();
}

}  // namespace allot::detail
