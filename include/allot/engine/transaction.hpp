#pragma once

#include <allot/engine/detail/lifecycle.hpp>
#include <allot/engine/detail/shapes.hpp>
#include <stdexcept>

namespace allot {

namespace detail {
template <class Machine>
void evict_doomed(Machine& machine);
}  // namespace detail

/// Proposals that take effect together, or not at all. The view shows them at once; the host, the
/// queue and observers learn of them at `commit`. A proposal that would overlap two runs, break a
/// protection or collide with a claim returns false and changes nothing.
template <class Machine>
class transaction {
 public:
  explicit transaction(Machine& machine) : machine_{machine} {
    if (std::exchange(machine.work.in_transaction, true)) already_open();
  }

  transaction(const transaction&) = delete;
  transaction(transaction&&) = delete;
  transaction& operator=(const transaction&) = delete;
  transaction& operator=(transaction&&) = delete;

  ~transaction() {
    if (open_) roll_back();
  }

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
  [[nodiscard]] bool fund(const run_record& run) {
    const job_record& job = machine_.jobs[run.job];
    const bool fresh = std::any_of(steps().begin(), steps().end(),
                                   [&](const step& done) { return done.run == run.handle; });
    if (!open_ || fresh || machine_.wish_for(job) != detail::wish::funding ||
        !fits(job, run.gpus, true, instant::min(), now() + job.span())) {
      return false;
    }
    steps().push_back({.what = kind::fund, .job = run.job, .run = run.handle, .was = run.state});
    held().update(held().runs[run.handle],
                  [&](run_record& lent) { machine_.set_terms(lent, true, now()); });
    return true;
  }

  /// Gives notice to an exposed run, for the sake of `newcomer` if there is one.
  [[nodiscard]] bool preempt(const run_record& run, cause why,
                             const job_record* newcomer = nullptr) {
    if (!open_ || run.state != run_state::exposed) return false;
    give_notice(run, why, newcomer);
    return true;
  }

  /// Gives notice to a service's replica.
  [[nodiscard]] bool retire(const run_record& run, cause why = cause::service) {
    if (!open_ || !run.is_replica() || run.state != run_state::safe) return false;
    give_notice(run, why, nullptr);
    return true;
  }

  /// Holds `gpus` for a waiting job or a service, clear from `from` on. It replaces the job's
  /// earlier claim. A service's claim need not be `firm`. Returns the claim, or `none`.
  claim_handle reserve(const job_record& job, const block& gpus, instant from, bool firm = true) {
    if (job.is_running()) return claim_handle::none;
    const claim_kind for_service = firm ? claim_kind::replica : claim_kind::forecast;
    const claim_kind type = job.is_service() ? for_service : claim_kind::reservation;
    return claim(job, gpus, type, job.is_funded(), from, std::min(from + job.span(), never));
  }

  /// Holds `gpus` for a job that starts there as soon as they are free, and as soon as its own
  /// run is released, if it has one. Every run there must have notice.
  [[nodiscard, gnu::noinline]] bool hand_over(const job_record& job, const block& gpus,
                                              bool funded = true) {
    if (job.is_service() || !machine_.suits(job.size, gpus)) return false;
    instant clear = now();
    bool leaving = true;
    const auto await = [&](const run_record& run) {
      leaving &= run.state == run_state::leaving;
      clear = std::max(clear, run.deadline);
    };
    held().each_holder(gpus, await);
    if (job.is_running()) await(held().runs[job.run]);
    funded &= job.is_funded();
    if (!leaving || (job.is_funded() && !funded && !job.resumable)) return false;
    const claim_handle made =
        claim(job, gpus, claim_kind::hand_over, funded, now(), clear + job.span(funded));
    if (made == claim_handle::none) return false;
    held().claims[made].promised_by = clear;
    held().set_touched(made, true);
    return true;
  }

  /// Gives up a claim. `broken` tells its owner's policy that it was taken, not given.
  [[gnu::noinline]] void drop(claim_handle handle, bool broken = false) {
    const claim_record& gone = held().claims[handle];
    steps().push_back({.what = kind::unclaim, .job = gone.job, .claim = handle, .broken = broken});
    held().detach(gone);
    machine_.jobs[gone.job].claim = claim_handle::none;
  }

  [[gnu::noinline]] void commit() {
    if (!std::exchange(open_, false)) return;
    for (const step& done : steps()) detail::announce(machine_, done);
    for (const step& done : steps()) machine_.requeue(machine_.jobs[done.job]);
    steps().clear();
    machine_.work.in_transaction = false;
  }

 private:
  using step = detail::step;
  using kind = step::kind;

  template <class Other>
  friend void detail::evict_doomed(Other& machine);

  [[nodiscard]] detail::holdings& held() { return machine_.held; }
  [[nodiscard]] detail::buffer<step>& steps() { return machine_.work.steps; }
  [[nodiscard]] instant now() const { return machine_.now; }

  [[nodiscard, gnu::noinline]] bool fits(const job_record& job, const block& gpus, bool funded,
                                         instant from, instant until) {
    const bool unprotected = job.shield(funded) == duration::zero();
    return open_ && !job.cancelled && machine_.suits(job.size, gpus) &&
           !held().timeline().collides(gpus, from, until, job.claim, unprotected);
  }

  const run_record* launch(const job_record& wanted, const block& gpus, bool funded) {
    job_record& job = machine_.jobs[wanted.handle];
    if (job.is_running() || !fits(job, gpus, funded, instant::min(), now() + job.span(funded)) ||
        !machine_.is_free(gpus)) {
      return nullptr;
    }
    run_record& run = machine_.new_run(job, gpus);
    machine_.set_terms(run, funded, now());
    if (job.has_claim()) drop(job.claim);
    held().occupy(run);
    steps().push_back({.what = kind::start, .job = job.handle, .run = run.handle});
    return &run;
  }

  [[gnu::noinline]] void give_notice(const run_record& run, cause why, const job_record* newcomer) {
    interruption reason{why, now(), {}};
    if (newcomer != nullptr) reason.for_job = newcomer->id;
    steps().push_back({.what = kind::notice,
                       .job = run.job,
                       .run = run.handle,
                       .was = run.state,
                       .reason = reason});
    held().update(held().runs[run.handle], [&](run_record& victim) {
      victim.state = run_state::leaving;
      victim.deadline = now() + run.grace;
    });
  }

  [[gnu::noinline]] claim_handle claim(const job_record& job, const block& gpus, claim_kind type,
                                       bool funded, instant from, instant until) {
    if (from >= never || !fits(job, gpus, funded, from, until)) return claim_handle::none;
    // Made first, since `gpus` may lie in the table that is about to grow.
    claim_record made{claim_handle::none, job.handle, type, funded, false, from, until, from};
    machine_.blocks.copy(gpus, made.gpus);
    if (job.has_claim()) drop(job.claim);
    const claim_handle handle = made.handle = held().claims.acquire();
    held().claims[handle] = std::move(made);
    held().attach(held().claims[handle]);
    if (!job.is_service()) machine_.jobs[job.handle].claim = handle;
    steps().push_back({.what = kind::claim, .job = job.handle, .claim = handle});
    return handle;
  }

  [[noreturn, gnu::cold]] static void already_open() {
    throw std::logic_error{"allot: a transaction is already open"};
  }

  [[gnu::noinline]] void roll_back() {
    for (; !steps().empty(); steps().pop_back()) undo(steps().back());
    machine_.work.in_transaction = false;
  }

  void undo(const step& done) {
    job_record& job = machine_.jobs[done.job];
    if (done.what == kind::claim) {
      held().detach(held().claims[done.claim]);
      machine_.recycle(done.claim);
      job.claim = claim_handle::none;
    } else if (done.what == kind::unclaim) {
      held().attach(held().claims[done.claim]);
      if (!job.is_service()) job.claim = done.claim;
    } else if (run_record& run = held().runs[done.run]; done.what == kind::start) {
      held().vacate(run);
      machine_.recycle(run);
      --machine_.starts;
      --job.attempts;
      job.run = run_handle::none;
    } else {
      held().update(run, [&](run_record& restored) {
        restored.state = done.was;
        restored.deadline = never;
        if (done.what == kind::fund) {
          restored.funded_at = never;
          restored.safe_until = restored.started;
        }
      });
    }
  }

  Machine& machine_;
  bool open_ = true;
};

namespace detail {

/// Gives notice to runs that were cancelled or hit by a failure, protected or not.
template <class Machine>
void evict_doomed(Machine& machine) {
  if (machine.doomed.empty()) return;
  transaction<Machine> change{machine};
  for (const condemned& next : machine.doomed) {
    const run_record& run = machine.held.runs[next.run];
    if (run.sequence == next.sequence && run.deadline == never) {
      change.give_notice(run, next.why, nullptr);
    }
  }
  machine.doomed.clear();
  change.commit();
}

}  // namespace detail
}  // namespace allot
