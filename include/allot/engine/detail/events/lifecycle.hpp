#pragma once

#include <allot/core/past.hpp>
#include <allot/engine/detail/events/terms.hpp>
#include <allot/engine/detail/search/resource_fit.hpp>
#include <allot/engine/events.hpp>

/// What follows from each change to a job, a run or a claim: observers, ranks, queue and timers.
namespace allot::detail {

/// For a claim that has been detached.
void announce_unclaim(auto& engine, const claim_record& claim, bool broken) {
  const job_record& job = engine.jobs[claim.job];
  engine.notify(event::unclaimed{job, claim, broken});
  engine.rank_path(job.account);
  engine.recycle(claim);
}

void announce_notice(auto& engine, const run_record& run, run_state was, interruption reason) {
  job_record& job = engine.jobs[run.job];
  job.interrupted = reason;
  if (was == run_state::safe) {
    engine.notify(event::protection_ended{job, run});
    engine.rank_path(job.account);
  }
  engine.notify(event::noticed{job, run});
  engine.touch(run.gpus);
  engine.timers.set(run);
}

/// A run `starts`, or is funded in place.
void announce_grant(auto& engine, const run_record& run, bool starts) {
  job_record& job = engine.jobs[run.job];
  if (starts) engine.notify(event::started{job, run});
  if (run.is_funded()) {
    if (std::exchange(job.promoted, false)) {
      engine.queue.remove(job.handle);
      engine.set_key(job);
    }
    engine.notify(event::funded{job, run});
    engine.rank_path(job.account);
  }
  engine.retry_preemption(job.account);
  engine.timers.set(run);
}

/// Carries out a committed step. Nothing here can fail.
void announce(auto& engine, const step& done) {
  const job_record& job = engine.jobs[done.job];
  if (done.what == step::kind::claim) {
    engine.notify(event::claimed{job, engine.held[done.claim]});
    engine.rank_path(job.account);
    if (engine.need_of(job) == need::reserved_start) engine.queue.retry_reservations(job.account);
  } else if (done.what == step::kind::widen) {
    engine.touch({done.added});
  } else if (done.what == step::kind::unclaim) {
    detail::announce_unclaim(engine, engine.held[done.claim], done.broken);
  } else if (const run_record& run = engine.held[done.run]; done.what == step::kind::notice) {
    detail::announce_notice(engine, run, done.was, done.reason);
    decision& notice = engine.decisions.add(action::preempt, run, run.deadline);
    notice.why = done.reason.why;
    notice.for_job = done.reason.for_job;
    notice.for_booking = done.for_booking;
  } else {
    const bool starts = done.what == step::kind::start;
    detail::announce_grant(engine, run, starts);
    engine.decisions.add(starts ? action::start : action::fund, run, engine.assured_until(run));
  }
}

/// Gives up a claim outside a transaction.
void drop_claim(auto& engine, claim_handle handle, bool broken) {
  const claim_record& claim = engine.held[handle];
  const job_record& job = engine.jobs[claim.job];
  engine.detach(claim);
  detail::announce_unclaim(engine, claim, broken);
  engine.requeue(job);
}

/// Breaks the claims that need any of `gpus` before `time`.
void break_claims_on(auto& engine, const block& gpus, instant time = never) {
  const auto due = [time](const claim_record& claim) { return claim.from < time; };
  for (claim_handle claim{}; (claim = engine.held.find_claim(gpus, due)) != claim_handle::none;) {
    detail::drop_claim(engine, claim, true);
  }
}

/// Breaks the claims on a node that it no longer has the CPUs or the memory for.
void break_claims_beyond(auto& engine, node_id node) {
  const auto lacks = [&](const claim_record& claim) {
    return !resource_fit{engine, engine.jobs[claim.job], claim.from}.allows(claim.gpus,
                                                                            claim.to_clear());
  };
  for (claim_handle claim{};
       (claim = engine.held.find_claim({{node, all_gpus}}, lacks)) != claim_handle::none;) {
    detail::drop_claim(engine, claim, true);
  }
}

/// Ends a booking, on time or not.
void end_booking(auto& engine, const booking_record& booking) {
  engine.notify(event::booking_ended{booking});
  if (booking.account) engine.rank_path(*booking.account);
  engine.remove(booking);
}

/// Takes a job out of the queue for good. One that still runs ends when it is released.
void end_job(auto& engine, job_record& job) {
  job.cancelled = true;
  engine.queue.remove(job.handle);
  if (job.has_claim()) detail::drop_claim(engine, job.claim, false);
  if (job.is_running()) return engine.evict(engine.held[job.run], cause::cancelled);
  engine.notify(event::ended{job});
  engine.data(job) = {};
  engine.jobs.remove(job);
}

/// Asks again for the protection of a job that has run before. It can only grow, and only to what
/// would have been admitted, or a cap might never have room for it.
void renew_terms(auto& engine, job_record& job) {
  job.outlived |= job.worked > job.min_runtime;
  // A claim has been sized and charged already.
  if (job.has_claim() || !job.is_funded()) return;
  const duration offered = engine.protection_for(job).minimum;
  if (offered <= job.protection.minimum || offered > max_time) return;
  detail::fill_form(engine, job, offered);
  engine.set_applicant(engine.data(job));
  engine.errors.guard([&] {
    if (!engine.admits(engine.work.form)) return;
    job.extension += offered - std::exchange(job.protection.minimum, offered);
  });
}

void end_run(auto& engine, const run_record& run, outcome result) {
  job_record& job = engine.jobs[run.job];
  engine.detach(run);
  if (run.state == run_state::safe) engine.notify(event::protection_ended{job, run});
  engine.notify(event::released{job, run, result});
  engine.rank_path(job.account);
  engine.held.recycle(run);
  if (run.is_replica()) return;

  const bool goes_on =
      result == outcome::never_started || (result != outcome::completed && job.resumable);
  if (!goes_on || job.cancelled) return detail::end_job(engine, job);
  detail::count_run(job, result, engine.now() - run.started,
                    run.deadline != never ? job.interrupted.why : cause::none, job.interrupted.at);
  if (result == outcome::preempted) detail::renew_terms(engine, job);
  if (result == outcome::lost) job.interrupted = {cause::failure, engine.now(), {}};
  engine.reorder(job);
  if (job.has_claim()) engine.held.set_touched(job.claim, true);
}

/// The job has run past its protection, so it no longer counts as short.
void outlive(auto& engine, job_record& job) {
  const bool may_discredit = job.is_short() && job.can_be_killed();
  job.outlived = true;
  if (!may_discredit) return;
  engine.jobs.each([&](const job_record& other) {
    if (!detail::discredits(engine.jobs, job, other)) return;
    engine.jobs[other.handle].outlived = true;
    engine.reorder(other);
  });
}

void expire_runs(auto& engine, instant until) {
  while (const run_record* run = engine.expire_next(until)) {
    if (run->state == run_state::late) {
      detail::break_claims_on(engine, run->gpus);
      continue;
    }
    detail::outlive(engine, engine.jobs[run->job]);
    engine.notify(event::protection_ended{engine.jobs[run->job], *run});
    engine.retry_preemption(run->account);
  }
  engine.time.move_to(until);
}

void fire_timers(auto& engine, instant until) {
  while (true) {
    detail::expire_runs(engine, std::min(until, engine.bookings.next_edge()));
    if (engine.bookings.next_edge() > until) return;
    engine.time.note_change();
    const booking_record& booking = engine.bookings.at_next_edge();
    if (booking.begun) {
      detail::end_booking(engine, booking);
      continue;
    }
    engine.bookings.begin(booking);
    engine.notify(event::booking_began{booking});
    if (booking.account) engine.rank_path(*booking.account);
  }
}

/// Moves the time to `now`, never backwards. Ranks are taken at the tick itself, so that they do
/// not depend on when the host calls.
void advance(auto& engine, instant now) {
  now = std::max(now, engine.now());
  if (engine.time.pass_tick(now)) {
    detail::fire_timers(engine, engine.time.last_tick());
    engine.rank_stale();
    if (engine.queue.size() > 0) engine.time.note_change();
  }
  detail::fire_timers(engine, now);
  if (engine.time.alarm() <= now) engine.time.note_change();
}

}  // namespace allot::detail
