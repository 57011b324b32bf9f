#pragma once

#include <allot/engine/detail/queue_walk.hpp>

namespace allot::detail {

/// Starts each job whose hand-over is complete, in the order of submission.
template <class Machine>
[[gnu::noinline]] void complete_hand_overs(Machine& machine) {
  cycle<Machine> now{machine};
  buffer<claim_handle>& ready = machine.work.claims;
  ready.clear();
  for (const claim_handle handle : now.claims(claim_kind::hand_over)) {
    const claim_record& claim = now[handle];
    if (!claim.touched) continue;
    machine.held.set_touched(handle, false);
    if (!now[claim.job].is_running() && now.is_free(claim.gpus)) ready.push_back(handle);
  }
  detail::sort(ready, [&](claim_handle left, claim_handle right) {
    return now[now[left].job].sequence < now[now[right].job].sequence;
  });
  for (const claim_handle handle : ready) {
    const claim_record& claim = now[handle];
    const job_record& job = now[claim.job];
    const std::optional<refusal> refused = now.refusal_for(job);
    const bool allowed = !refused || refused->may_borrow;
    if (!allowed || !now.enact([&](auto& change) {
          return claim.funded ? change.start(job, claim.gpus) : change.lend(job, claim.gpus);
        })) {
      detail::drop_claim(machine, handle, allowed);
    }
  }
}

/// One decision: time, evictions, upkeep, hand-overs, then the planner.
template <class Machine>
void decide(Machine& machine, instant time) {
  for (decision& done : machine.decisions) machine.blocks.recycle(done.gpus);
  machine.decisions.clear();
  detail::advance(machine, time);
  if (!std::exchange(machine.unsettled, false)) return;
  // Policies hold references to runs while others start, so the table must not move.
  machine.held.runs.reserve(static_cast<std::size_t>(machine.machines.gpus()));
  machine.alarm = never;
  cycle<Machine> now{machine};

  detail::evict_doomed(machine);
  detail::complete_hand_overs(machine);
  machine.policies.template each<role::upkeep>([&](const auto& policy) { policy.upkeep(now); });
  if constexpr (Machine::template has<role::planner>) {
    machine.policies.template each<role::planner>([&](const auto& policy) { policy.plan(now); });
  } else {
    now.walk_queue();
  }
  // A policy may have handed over GPUs that were free already.
  detail::complete_hand_overs(machine);
  machine.next_timer();
}

template <class Machine>
[[nodiscard]] instant next_wakeup(const Machine& machine) {
  if (machine.unsettled) return machine.now;
  const instant timer = machine.timers.empty() ? never : machine.timers[0].at;
  const instant tick = machine.queue.size() > 0 ? machine.last_tick + machine.tick : never;
  return std::min({timer, tick, machine.alarm, never});
}

}  // namespace allot::detail
