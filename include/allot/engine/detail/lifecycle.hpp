#pragma once

#include <allot/engine/detail/shapes.hpp>
#include <allot/engine/detail/workspace.hpp>
#include <allot/engine/detail/world.hpp>
#include <allot/engine/events.hpp>

/// What follows from each change to a job, a run or a claim: observers, ranks, queue and timers.
namespace allot::detail {

template <class Machine>
void announce_funding(Machine& machine, job_record& job, const run_record& run) {
  if (job.promoted) {
    job.promoted = false;
    machine.dequeue(job);
    machine.set_key(job);
  }
  machine.notify(event::funded{job, run});
  machine.rank_path(job.account);
}

/// Runs that borrow claimed GPUs leave the queue until the claim goes; this brings them back.
template <class Machine>
[[gnu::noinline]] void announce_unclaim(Machine& machine, const claim_record& claim, bool broken) {
  const job_record& job = machine.jobs[claim.job];
  machine.notify(event::unclaimed{job, claim, broken});
  machine.rank_path(job.account);
  machine.held.each_holder(claim.gpus,
                           [&](const run_record& run) { machine.requeue(machine.jobs[run.job]); });
  machine.touch(claim.gpus);
  machine.recycle(claim.handle);
}

template <class Machine>
void announce_notice(Machine& machine, const run_record& run, run_state was, interruption reason) {
  job_record& job = machine.jobs[run.job];
  job.interrupted = reason;
  if (was == run_state::safe) {
    machine.notify(event::protection_ended{job, run});
    machine.rank_path(job.account);
  }
  machine.notify(event::noticed{job, run});
  machine.touch(run.gpus);
  machine.set_timer(run);
}

/// A run `starts`, or is funded in place.
template <class Machine>
void announce_grant(Machine& machine, const run_record& run, bool starts) {
  job_record& job = machine.jobs[run.job];
  if (starts && run.is_replica())
    machine.replica_ids.insert(world::replica_key(run.id), run.handle);
  if (starts) machine.notify(event::started{job, run});
  if (run.is_funded()) detail::announce_funding(machine, job, run);
  machine.contest(job.account);
  machine.set_timer(run);
}

/// Carries out a committed step. Nothing here can fail.
template <class Machine>
void announce(Machine& machine, const step& done) {
  job_record& job = machine.jobs[done.job];
  if (done.what == step::kind::claim) {
    machine.notify(event::claimed{job, machine.held.claims[done.claim]});
    machine.rank_path(job.account);
    if (machine.wish_for(job) == wish::reserved)
      machine.queue.recall_holder(job.account, machine.accounts);
  } else if (done.what == step::kind::unclaim) {
    detail::announce_unclaim(machine, machine.held.claims[done.claim], done.broken);
  } else if (const run_record& run = machine.held.runs[done.run]; done.what == step::kind::notice) {
    detail::announce_notice(machine, run, done.was, done.reason);
    machine.tell_host(action::preempt, run, run.deadline, done.reason.why);
  } else {
    const bool starts = done.what == step::kind::start;
    detail::announce_grant(machine, run, starts);
    machine.tell_host(starts ? action::start : action::fund, run, run.safe_until);
  }
}

/// Gives up a claim outside a transaction.
template <class Machine>
[[gnu::noinline]] void drop_claim(Machine& machine, claim_handle handle, bool broken) {
  const claim_record& claim = machine.held.claims[handle];
  job_record& job = machine.jobs[claim.job];
  machine.held.detach(claim);
  job.claim = claim_handle::none;
  detail::announce_unclaim(machine, claim, broken);
  machine.requeue(job);
}

/// Breaks the claims that need any of `gpus` before `time`.
template <class Machine>
void break_claims_on(Machine& machine, const block& gpus, instant time = never) {
  const auto due = [time](const claim_record& claim) { return claim.from < time; };
  for (claim_handle claim{}; (claim = machine.held.find_claim(gpus, due)) != claim_handle::none;) {
    detail::drop_claim(machine, claim, true);
  }
}

template <class Machine>
[[gnu::noinline]] void end_job(Machine& machine, job_record& job) {
  job.cancelled = true;
  if (job.has_claim()) detail::drop_claim(machine, job.claim, false);
  machine.dequeue(job);
  machine.notify(event::ended{job});
  machine.job_ids.erase(job.id);
  machine.data[job.handle] = {};
  machine.jobs.recycle(std::exchange(job.handle, job_handle::none));
}

template <class Machine>
void end_run(Machine& machine, run_record& run, outcome result) {
  job_record& job = machine.jobs[run.job];
  machine.held.vacate(run);
  machine.touch(run.gpus);
  machine.dequeue(job);
  job.run = run_handle::none;
  if (run.state == run_state::safe) machine.notify(event::protection_ended{job, run});
  machine.notify(event::released{job, run, result});
  machine.rank_path(job.account);
  machine.recycle(run);
  if (run.is_replica()) return machine.replica_ids.erase(world::replica_key(run.id));

  const bool goes_on =
      result == outcome::never_started || (result != outcome::completed && job.resumable);
  if (!goes_on || job.cancelled) return detail::end_job(machine, job);
  if (result == outcome::preempted) job.worked += machine.now - run.started;
  if (result == outcome::lost) job.interrupted = {cause::failure, machine.now, {}};
  if (run.deadline != never && job.interrupted.why == cause::rotation) {
    job.since = job.interrupted.at;
  }
  machine.set_key(job);
  machine.requeue(job);
  if (job.has_claim()) machine.held.set_touched(job.claim, true);
}

template <class Machine>
void fire_timers(Machine& machine, instant until) {
  while (machine.next_timer() <= until) {
    machine.now = std::max(machine.now, machine.timers[0].at);
    run_record& run = machine.held.runs[machine.timers[0].run];
    machine.pop_timer();
    machine.unsettled = true;
    if (run.state == run_state::safe) {
      machine.held.update(run, [](run_record& ended) { ended.state = run_state::exposed; });
      machine.touch(run.gpus);
      machine.notify(event::protection_ended{machine.jobs[run.job], run});
      machine.contest(run.account);
    } else {
      machine.held.update(run, [](run_record& late) { late.state = run_state::late; });
      detail::break_claims_on(machine, run.gpus);
    }
  }
}

/// Moves the clock to `now`, never backwards. Ranks are taken at the tick itself, so that they do
/// not depend on when the host calls.
template <class Machine>
[[gnu::noinline]] void advance(Machine& machine, instant now) {
  now = std::max(now, machine.now);
  if (now - machine.last_tick >= machine.tick) {
    machine.last_tick = now - now % machine.tick;
    detail::fire_timers(machine, machine.last_tick);
    machine.now = std::max(machine.now, machine.last_tick);
    machine.rank_all();
    machine.unsettled |= machine.queue.size() > 0;
  }
  detail::fire_timers(machine, now);
  machine.now = now;
  machine.unsettled |= machine.alarm <= now;
}

}  // namespace allot::detail
