#pragma once

#include <allot/engine/detail/events/lifecycle.hpp>
#include <allot/engine/detail/search/resource_fit.hpp>

namespace allot {
namespace detail {

/// The part of a transaction that is the same for every composition: all but `commit`.
class proposals {
 public:
  proposals(const proposals&) = delete;
  proposals& operator=(const proposals&) = delete;

  /// Starts a waiting job, funded unless its `min_runtime` is 0, or a replica of a service.
  /// Returns the run, or null.
  const run_record* start(const job_record& job, const block& gpus) {
    return launch(job, gpus, job.is_funded());
  }

  /// Starts a resumable job unfunded. It keeps its turn, to be funded in place.
  const run_record* lend(const job_record& job, const block& gpus) {
    return job.resumable || !job.is_funded() ? launch(job, gpus, false) : nullptr;
  }

  /// Begins charge and protection of a run that was lent its GPUs.
  [[nodiscard]] bool fund(const run_record& run);

  /// Gives notice to an exposed run, for the sake of `newcomer` if there is one. For a drain, a run
  /// is exposed from `assured_until`. One that has only just started is left for the next instant.
  [[nodiscard]] bool preempt(const run_record& run, cause why,
                             const job_record* newcomer = nullptr);

  /// Gives notice to a service's replica.
  [[nodiscard]] bool retire(const run_record& run, cause why = cause::service) {
    if (!open_ || !run.is_replica() || run.state != run_state::safe) return false;
    give_notice(run, why, nullptr);
    return true;
  }

  /// Holds `gpus` for a waiting job or a service, clear from `from` on. It replaces the job's
  /// earlier claim. A service's claim need not be `firm`. Returns the claim, or `none`.
  claim_handle reserve(const job_record& job, const block& gpus, instant from, bool firm = true);

  /// The same for a room that a search found, with the runs that must leave for CPUs or memory.
  claim_handle reserve_room(const job_record& job, const room& found);

  /// Tells a job a later start than its new reservation's, which leaves time to move that.
  void promise_by(claim_handle made, instant time);

  /// Holds `gpus` for a job that starts there as soon as they are free, and as soon as its own
  /// run is released, if it has one. Every run there must have notice.
  [[nodiscard]] bool hand_over(const job_record& job, const block& gpus, bool funded = true) {
    return await(job, gpus, gpus, funded);
  }

  /// The same for a room that a search found.
  [[nodiscard]] bool hand_over_room(const job_record& job, const room& found) {
    return await(job, found.gpus, found.to_clear(), true);
  }

  /// Gives up a claim. `broken` tells its owner's policy that it was taken, not given.
  void drop(claim_handle handle, bool broken = false);

 protected:
  explicit proposals(engine_state& state) : state_{state} { state.proposed.open(); }

  ~proposals() {
    if (open_) roll_back();
  }

  /// Ends a commit, once every step has been announced.
  void finish() {
    for (const step& done : state_.proposed.steps()) state_.requeue(state_.jobs[done.job]);
    state_.proposed.close();
  }

  engine_state& state_;
  bool open_ = true;

 private:
  friend bool propose_evictions(proposals& change);
  friend bool propose_clearing(proposals& change, const booking_record& booking);

  [[nodiscard]] instant now() const { return state_.now(); }

  [[nodiscard]] bool fits(const job_record& job, const block& gpus, bool funded, instant from,
                          instant until) const;
  [[nodiscard]] bool is_barred(const job_record& job, const block& gpus, bool funded, instant from,
                               instant until) const;
  /// Whether the job has the CPUs and memory. If so, widens the reservations that it must join.
  [[nodiscard]] bool secure_resources(const resource_fit& fit, const block& gpus,
                                      const block& cleared);
  const run_record* launch(const job_record& job, const block& gpus, bool funded);
  void give_notice(const run_record& run, cause why, const job_record* newcomer,
                   std::optional<booking_id> booking = {});
  [[nodiscard]] bool await(const job_record& job, const block& gpus, const block& cleared,
                           bool funded);
  claim_handle claim(const job_record& job, const block& gpus, const block& cleared,
                     claim_kind type, bool funded, instant from, instant until);
  void roll_back();
  void undo(const step& done);
};

/// Gives notice to the runs that were cancelled or hit by a failure, protected or not.
bool propose_evictions(proposals& change);

/// Gives notice to the runs that must go now for a booking's nodes to be clear in time, unless they
/// are protected. Asks to be woken for the rest.
bool propose_clearing(proposals& change, const booking_record& booking);

#ifdef ALLOT_DEFINITIONS
ALLOT_COMMON bool proposals::fund(const run_record& run) {
  const job_record& job = state_.jobs[run.job];
  for (const step& done : state_.proposed.steps()) {
    if (done.run == run.handle) return false;
  }
  if (state_.need_of(job) != need::funding ||
      !fits(job, run.gpus, true, instant::min(), now() + job.span())) {
    return false;
  }
  state_.proposed.add(
      {.what = step::kind::fund, .job = run.job, .run = run.handle, .was = run.state});
  state_.held.update(run, [this](run_record& lent) { state_.set_terms(lent, true, now()); });
  return true;
}

ALLOT_COMMON bool proposals::preempt(const run_record& run, cause why, const job_record* newcomer) {
  const bool drained =
      why == cause::drain && run.state == run_state::safe && state_.assured_until(run) <= now();
  if (!open_ || (run.state != run_state::exposed && !drained)) return false;
  if (run.started == now()) {
    state_.time.wake_at(now() + duration{1});
    state_.touch(run.gpus);
    return false;
  }
  give_notice(run, why, newcomer);
  return true;
}

ALLOT_COMMON claim_handle proposals::reserve(const job_record& job, const block& gpus, instant from,
                                             bool firm) {
  if (job.is_running()) return claim_handle::none;
  const claim_kind for_service = firm ? claim_kind::replica : claim_kind::forecast;
  const claim_kind type = job.is_service() ? for_service : claim_kind::reservation;
  return claim(job, gpus, gpus, type, job.is_funded(), from, std::min(from + job.span(), never));
}

ALLOT_COMMON claim_handle proposals::reserve_room(const job_record& job, const room& found) {
  if (job.is_running() || job.is_service()) return reserve(job, found.gpus, found.clear_at);
  return claim(job, found.gpus, found.to_clear(), claim_kind::reservation, job.is_funded(),
               found.clear_at, std::min(found.clear_at + job.span(), never));
}

ALLOT_COMMON void proposals::promise_by(claim_handle made, instant time) {
  for (const step& done : state_.proposed.steps()) {
    if (done.what != step::kind::claim || done.claim != made) continue;
    state_.held.promise_by(made, std::max(state_.held[made].from, time));
  }
}

ALLOT_COMMON bool proposals::await(const job_record& job, const block& gpus, const block& cleared,
                                   bool funded) {
  if (job.is_service() || !state_.nodes().suits(job.size, gpus)) return false;
  instant clear = now();
  bool leaving = true;
  const auto wait_for = [&](const run_record& run) {
    leaving &= run.state == run_state::leaving;
    clear = std::max(clear, run.deadline);
  };
  state_.held.each_holder(cleared, wait_for);
  if (job.is_running()) wait_for(state_.held[job.run]);
  funded &= job.is_funded();
  if (!leaving || (job.is_funded() && !funded && !job.resumable)) return false;
  const claim_handle made =
      claim(job, gpus, cleared, claim_kind::hand_over, funded, now(), clear + job.span(funded));
  if (made == claim_handle::none) return false;
  state_.held.promise_by(made, clear);
  state_.held.set_touched(made, true);
  return true;
}

ALLOT_COMMON void proposals::drop(claim_handle handle, bool broken) {
  const claim_record& gone = state_.held[handle];
  state_.proposed.add(
      {.what = step::kind::unclaim, .job = gone.job, .claim = handle, .broken = broken});
  state_.detach(gone);
}

ALLOT_RARE void proposals::roll_back() {
  const std::span<const step> steps = state_.proposed.steps();
  for (std::size_t at = steps.size(); at-- > 0;) undo(steps[at]);
  state_.proposed.close();
}

ALLOT_COMMON bool proposals::fits(const job_record& job, const block& gpus, bool funded,
                                  instant from, instant until) const {
  return open_ && !job.cancelled && !job.held && state_.nodes().suits(job.size, gpus) &&
         !is_barred(job, gpus, funded, from, until);
}

ALLOT_COMMON bool proposals::is_barred(const job_record& job, const block& gpus, bool funded,
                                       instant from, instant until) const {
  const bool barred = state_.is_barred(job, gpus, funded, from, until);
  // A job of another span might not be.
  if (barred) state_.work.trace.note_span();
  return barred;
}

ALLOT_COMMON bool proposals::secure_resources(const resource_fit& fit, const block& gpus,
                                              const block& cleared) {
  for (const slice& part : gpus) fit.note_claims(part.node, state_.work.trace);
  if (!fit.allows(gpus, cleared)) return false;
  for (const slice& part : gpus) {
    const claim_handle joined = fit.must_join(part, cleared.on(part.node));
    if (joined == claim_handle::none) continue;
    const claim_record& claim = state_.held[joined];
    const slice added{part.node, part.gpus & ~claim.to_clear().on(part.node)};
    state_.proposed.add(
        {.what = step::kind::widen, .job = claim.job, .claim = joined, .added = added});
    state_.held.widen(claim, added, true);
  }
  return true;
}

ALLOT_COMMON const run_record* proposals::launch(const job_record& job, const block& gpus,
                                                 bool funded) {
  instant until = now() + job.span(funded);
  // A late release delays the claims behind a hand-over, so that its victims left for something.
  if (const claim_record* own = job.has_claim() ? &state_.held[job.claim] : nullptr;
      own && own->kind == claim_kind::hand_over && own->gpus == gpus) {
    until = std::min(until, own->until);
  }
  if (job.is_running() || !fits(job, gpus, funded, instant::min(), until) ||
      !state_.nodes().is_free(gpus) ||
      (job.per_gpu.any() && !secure_resources({state_, job, now(), until}, gpus, gpus))) {
    return nullptr;
  }
  const run_record& run = state_.start(state_.next_run(job, gpus, funded), gpus);
  if (job.has_claim()) drop(job.claim);
  state_.proposed.add({.what = step::kind::start, .job = job.handle, .run = run.handle});
  return &run;
}

ALLOT_COMMON void proposals::give_notice(const run_record& run, cause why,
                                         const job_record* newcomer,
                                         std::optional<booking_id> booking) {
  interruption reason{why, now(), {}};
  if (newcomer != nullptr) reason.for_job = newcomer->id;
  state_.proposed.add({.what = step::kind::notice,
                       .job = run.job,
                       .run = run.handle,
                       .was = run.state,
                       .reason = reason,
                       .for_booking = booking});
  state_.held.update(run, [&](run_record& victim) {
    victim.state = run_state::leaving;
    victim.deadline = now() + run.grace;
    victim.leeway = leeway(newcomer != nullptr ? newcomer->let_down : 0);
  });
}

ALLOT_COMMON claim_handle proposals::claim(const job_record& job, const block& gpus,
                                           const block& cleared, claim_kind type, bool funded,
                                           instant from, instant until) {
  const bool widened = &cleared != &gpus;
  if (from >= never || !fits(job, gpus, funded, from, until) ||
      (widened && is_barred(job, cleared, funded, from, until)) ||
      (job.per_gpu.any() &&
       !secure_resources({state_, job, from, type == claim_kind::hand_over ? until : never}, gpus,
                         cleared)))
    return claim_handle::none;
  if (job.has_claim()) drop(job.claim);
  const claim_handle handle =
      state_.held.add({claim_handle::none, job.handle, type, funded, false, from, until, from},
                      gpus, widened ? &cleared : nullptr);
  if (!job.is_service()) state_.jobs[job.handle].claim = handle;
  state_.proposed.add({.what = step::kind::claim, .job = job.handle, .claim = handle});
  return handle;
}

ALLOT_RARE void proposals::undo(const step& done) {
  allocations& held = state_.held;
  job_record& job = state_.jobs[done.job];
  if (done.what == step::kind::claim) {
    state_.detach(held[done.claim]);
    held.recycle(held[done.claim]);
  } else if (done.what == step::kind::unclaim) {
    held.attach(held[done.claim]);
    if (!job.is_service()) job.claim = done.claim;
  } else if (done.what == step::kind::widen) {
    held.widen(held[done.claim], done.added, false);
  } else if (done.what == step::kind::start) {
    held.undo_add(held[done.run]);
    --job.attempts;
    job.run = run_handle::none;
  } else {
    held.update(held[done.run], [&](run_record& restored) {
      restored.state = done.was;
      restored.deadline = never;
      if (done.what == step::kind::fund) {
        restored.funded_at = never;
        restored.safe_until = restored.started;
      }
    });
  }
}

ALLOT_COMMON bool propose_evictions(proposals& change) {
  change.state_.take_evictions(
      [&](const run_record& run, cause why) { change.give_notice(run, why, nullptr); });
  return true;
}

ALLOT_COMMON bool propose_clearing(proposals& change, const booking_record& booking) {
  engine_state& state = change.state_;
  if (const instant first = booking.from - state.held.longest_grace(); first > state.now()) {
    state.time.wake_at(first);
    return true;
  }
  state.held.each_holder(booking.gpus, [&](const run_record& run) {
    if (run.deadline != never || !(run.state == run_state::exposed || run.is_replica())) return;
    if (run.started >= booking.from && !run.is_replica() &&
        is_open_to(booking, run.account, state.accounts))
      return;
    // No run gets notice in the instant that it starts.
    const instant due = std::max(booking.from - run.grace, run.started + duration{1});
    if (due > state.now()) return state.time.wake_at(due);
    change.give_notice(run, cause::booking, nullptr, booking.id);
  });
  return true;
}
#endif

}  // namespace detail

/// Proposals that take effect together, or not at all. The view shows them at once; the host, the
/// queue and observers learn of them at `commit`. A proposal that would overlap two runs, break a
/// protection or collide with a claim returns false and changes nothing.
template <class Engine>
class transaction : public detail::proposals {
 public:
  explicit transaction(Engine& engine) : proposals{engine} {}

  /// Makes the proposals final. Without this, they roll back when the transaction goes.
  void commit() {
    if (!std::exchange(open_, false)) return;
    for (const detail::step& done : state_.proposed.steps())
      detail::announce(static_cast<Engine&>(state_), done);
    finish();
  }
};

}  // namespace allot
