#pragma once

#include <allot/engine/detail/queue/job_queue.hpp>
#include <allot/engine/detail/state/allocations.hpp>
#include <allot/engine/detail/state/booking_table.hpp>
#include <allot/engine/detail/state/calendar.hpp>
#include <allot/engine/detail/state/hook_errors.hpp>
#include <allot/engine/detail/state/job_table.hpp>
#include <allot/engine/detail/state/journal.hpp>
#include <allot/engine/detail/state/outbox.hpp>
#include <allot/engine/detail/state/run_timers.hpp>
#include <allot/engine/detail/state/workspace.hpp>
#include <allot/parts/account_tree.hpp>

namespace allot::detail {

/// How many of a composition's policies play each of the roles that shape the state.
struct role_counts {
  std::size_t account_orderings = 0;
  std::size_t orderings = 0;
  std::size_t victim_orderings = 0;
  std::size_t displacements = 0;
  /// Whether any of them may tell jobs apart by their exact spans or minimum runtimes.
  bool exact_terms = true;
};

/// A run that a cancel or a failure will end, protected or not.
struct eviction {
  run_handle run = run_handle::none;
  std::uint64_t sequence = 0;
  cause why = cause::none;

  void persist(auto& archive) { archive(run, sequence, why); }
};

/// All that a scheduler knows apart from its policies. Each part guards its own state, and the
/// methods here are the steps that span several parts and ask no policy.
class engine_state {
 public:
  engine_state(allot::cluster machines, role_counts counts);

  calendar time;
  account_tree accounts;
  job_table jobs;
  allocations held;
  booking_table bookings;
  run_timers timers;
  job_queue queue;
  journal proposed;
  outbox decisions;
  hook_errors errors;
  workspace work;

  [[nodiscard]] instant now() const { return time.now(); }
  [[nodiscard]] const node_table& nodes() const { return held.nodes(); }
  [[nodiscard]] const allot::cluster& cluster() const { return nodes().cluster(); }
  [[nodiscard]] bool counts_resources() const {
    return cluster().has_limits() && jobs.ask_for_resources();
  }

  [[nodiscard]] instant next_wakeup() const;

  /// Adds the next new account of the tree to the queue and the allocations, and returns it.
  std::optional<account_id> register_next_account();

  /// Empties the outbox, unless the last `decide` threw. Returns whether its decisions were kept.
  bool clear_delivered();

  // Runs.

  /// The run, if it is its job's current one or a live replica; else null.
  [[nodiscard]] const run_record* find_run(run_id run) const;

  /// The job's next run, if it began now on `gpus`. It is not yet given them.
  [[nodiscard]] run_record next_run(const job_record& job, const block& gpus, bool funded) const;

  /// Funds the run or not, and protects it as from `since`.
  void set_terms(run_record& run, bool funded, instant since) const;
  const run_record& start(run_record&& made, const block& gpus);

  /// Frees a run's GPUs, and leaves its job out of the queue.
  void detach(const run_record& run);

  /// The end of the protection that nothing but a cancel or a failure cuts short.
  [[nodiscard]] instant assured_until(const run_record& run) const {
    return run.is_funded() ? run.safe_until - jobs[run.job].extension : run.safe_until;
  }

  /// The soonest that the run's GPUs can be clear, if notice is given as early as it may be.
  [[nodiscard]] instant clears_at(const run_record& run) const;

  /// Moves to the next timer, if it is due by `until`. Returns its run, now exposed or late.
  const run_record* expire_next(instant until);

  /// The run gets notice at the next decision.
  void evict(const run_record& run, cause why) {
    evictions_.push_back({run.handle, run.sequence, why});
  }

  void evict_if_failed(const run_record& run);

  /// Calls `give_notice` on each run that is to be evicted and has none yet.
  void take_evictions(auto give_notice) {
    for (const eviction& next : evictions_) {
      const run_record& run = held[next.run];
      if (run.sequence == next.sequence && run.deadline == never) give_notice(run, next.why);
    }
    evictions_.clear();
  }

  // Claims.

  /// Tells the claims on `gpus` that a run or another claim there has changed. The jobs that have
  /// reserved beside them get another turn.
  void touch(const block& gpus);

  void detach(const claim_record& claim) {
    held.detach(claim);
    jobs[claim.job].claim = claim_handle::none;
  }

  /// Frees a detached claim. Jobs that borrow its GPUs queue again, to be funded there.
  void recycle(const claim_record& claim);

  /// Puts a booking on the timeline.
  const booking_record& add(const booking_record& booking) {
    held.set_booked(booking, true);
    return bookings.add(booking);
  }

  /// Takes it off. Jobs that borrow its GPUs queue again, to be funded there.
  void remove(const booking_record& booking);

  /// Whether another's claim or a booking keeps the job off `gpus` between these times. A `from` of
  /// `instant::min()` is a start now.
  [[nodiscard]] bool is_barred(const job_record& job, const block& gpus, bool funded, instant from,
                               instant until) const;

  /// The same for claims alone.
  [[nodiscard]] bool is_claimed(const job_record& job, const block& gpus, bool funded, instant from,
                                instant until) const;

  /// The hand-overs whose GPUs have all been released, in the order of submission.
  [[nodiscard]] std::span<const claim_handle> ready_hand_overs();

  // The queue.

  /// What the job should be queued for.
  [[nodiscard]] need need_of(const job_record& job) const;

  [[nodiscard]] bool waits(const job_record& job) const {
    return !job.is_running() && need_of(job) != need::none;
  }

  /// Puts the job in the lane that its state calls for, if any.
  void requeue(const job_record& job);

  /// Brings back the jobs that a pass over the queue has stepped past.
  void requeue_set_aside() {
    for (const passed_job& passed : queue.set_aside()) requeue(jobs[passed.job]);
    queue.clear_set_aside();
  }

  /// Has the next pass try the account's jobs, if it has runs of its own that they might preempt.
  void retry_preemption(account_id account) {
    if (displaces_ && !held.exposed().of(account).empty()) queue.retry_all(account);
  }

 private:
  friend class persistence;

  buffer<eviction> evictions_;
  bool displaces_;
};

#ifdef ALLOT_DEFINITIONS
ALLOT_RARE engine_state::engine_state(allot::cluster machines, role_counts counts)
    : held{std::move(machines)},
      queue{counts.account_orderings, counts.orderings, counts.exact_terms},
      decisions{cluster().size()},
      work{key_table{counts.victim_orderings}},
      displaces_{counts.displacements > 0} {}

ALLOT_COMMON instant engine_state::next_wakeup() const {
  if (time.is_decision_due()) return now();
  const instant tick = queue.size() > 0 ? time.next_tick() : never;
  return std::min({timers.next(), bookings.next_edge(), tick, time.alarm(), never});
}

ALLOT_COMMON std::optional<account_id> engine_state::register_next_account() {
  if (queue.accounts().size() == accounts.size()) return std::nullopt;
  const auto added = static_cast<account_id>(queue.accounts().size());
  queue.add_account(added, accounts.parent(added));
  held.add_account(added);
  return added;
}

ALLOT_COMMON bool engine_state::clear_delivered() {
  return decisions.clear_delivered([this](const decision& made) { return !find_run(made.run); });
}

ALLOT_COMMON const run_record* engine_state::find_run(run_id run) const {
  const job_record* job = jobs.find(run.job);
  if (job == nullptr) return nullptr;
  const run_handle found = job->is_service() ? held.find_replica(run) : job->run;
  return found != run_handle::none && held[found].id == run ? &held[found] : nullptr;
}

ALLOT_COMMON run_record engine_state::next_run(const job_record& job, const block& gpus,
                                               bool funded) const {
  run_record run{.job = job.handle,
                 .account = job.account,
                 .width = job.size.gpus,
                 .id = {job.id, job.attempts + 1},
                 .rate = cluster().rate(gpus),
                 .started = now(),
                 .grace = job.protection.grace,
                 .per_gpu = job.per_gpu};
  set_terms(run, funded, now());
  return run;
}

ALLOT_COMMON void engine_state::set_terms(run_record& run, bool funded, instant since) const {
  run.funded_at = funded ? since : never;
  run.safe_until = std::min(since + jobs[run.job].shield(funded), never);
  run.state = run.safe_until > now() ? run_state::safe : run_state::exposed;
}

ALLOT_COMMON const run_record& engine_state::start(run_record&& made, const block& gpus) {
  job_record& job = jobs[made.job];
  const run_record& run = held.add(std::move(made), gpus, job);
  job.attempts = std::max(job.attempts, run.id.attempt);
  if (!job.is_service()) job.run = run.handle;
  return run;
}

ALLOT_COMMON void engine_state::detach(const run_record& run) {
  held.detach(run);
  touch(run.gpus);
  queue.remove(run.job);
  jobs[run.job].run = run_handle::none;
}

ALLOT_COMMON instant engine_state::clears_at(const run_record& run) const {
  if (run.state == run_state::late) return never;
  if (run.state == run_state::leaving) return std::max(now(), run.deadline);
  // No run gets notice in the instant that it starts.
  const instant notice = std::max({now(), run.safe_until, run.started + duration{1}});
  if (notice != never) return notice + run.grace;
  return run.is_replica() ? never : std::max(now(), run.started + jobs[run.job].span());
}

ALLOT_COMMON const run_record* engine_state::expire_next(instant until) {
  timers.drop_stale(held);
  if (timers.next() > until) return nullptr;
  time.move_to(timers.next());
  time.note_change();
  const run_record& run = held[timers.pop()];
  const run_state next = run.state == run_state::safe ? run_state::exposed : run_state::late;
  held.update(run, [next](run_record& expired) { expired.state = next; });
  if (next == run_state::exposed) {
    touch(run.gpus);
    return &run;
  }
  // Each job that this late run lets down waits longer for its next victims, up to a limit.
  held.find_claim(run.gpus, [&](const claim_record& claim) {
    std::uint8_t& times = jobs[claim.job].let_down;
    if (leeway(times) <= run.leeway && leeway(times + 1U) > leeway(times)) ++times;
    return false;
  });
  return &run;
}

ALLOT_COMMON void engine_state::evict_if_failed(const run_record& run) {
  const auto sound = [this](slice part) { return (part.gpus & nodes()[part.node].failed) == 0; };
  if (!std::ranges::all_of(run.gpus, sound)) evict(run, cause::failure);
}

ALLOT_COMMON void engine_state::touch(const block& gpus) {
  for (const slice& part : gpus) {
    for (const timeline::entry& next : nodes().timeline().on(part.node)) {
      if (next.claim == claim_handle::booking) break;
      if ((next.gpus & part.gpus) != 0) held.set_touched(next.claim, true);
      if (held[next.claim].kind == claim_kind::reservation)
        queue.retry_reservations(jobs[held[next.claim].job].account);
    }
  }
}

ALLOT_COMMON void engine_state::recycle(const claim_record& claim) {
  held.each_holder(claim.to_clear(), [this](const run_record& run) { requeue(jobs[run.job]); });
  touch(claim.to_clear());
  held.recycle(claim);
}

ALLOT_RARE void engine_state::remove(const booking_record& booking) {
  held.set_booked(booking, false);
  held.each_holder(booking.gpus, [this](const run_record& run) { requeue(jobs[run.job]); });
  touch(booking.gpus);
  bookings.remove(booking);
}

ALLOT_COMMON bool engine_state::is_claimed(const job_record& job, const block& gpus, bool funded,
                                           instant from, instant until) const {
  const bool unprotected = job.shield(funded) == duration::zero();
  for (const slice& part : gpus) {
    for (const timeline::entry& other : nodes().timeline().on(part.node)) {
      if (other.claim == claim_handle::booking) break;
      const bool meets = (other.gpus & part.gpus) != 0 && other.from < until && from < other.until;
      if (meets && other.claim != job.claim && (other.firm || !unprotected)) return true;
    }
  }
  return false;
}

ALLOT_COMMON bool engine_state::is_barred(const job_record& job, const block& gpus, bool funded,
                                          instant from, instant until) const {
  return is_claimed(job, gpus, funded, from, until) ||
         (!bookings.all().empty() &&
          bookings.bars(job, gpus, job.is_service() ? now() : std::max(from, now()), until,
                        accounts));
}

ALLOT_COMMON std::span<const claim_handle> engine_state::ready_hand_overs() {
  const auto older = [this](claim_handle left, claim_handle right) {
    return jobs[held[left].job].sequence < jobs[held[right].job].sequence;
  };
  work.claims.clear();
  for (const claim_handle handle : held.touched()) {
    if (held[handle].kind == claim_kind::hand_over) work.claims.insert_sorted(handle, older);
  }
  for (std::size_t at = work.claims.size(); at-- > 0;) {
    const claim_record& claim = held[work.claims[at]];
    if (!jobs[claim.job].is_running() && nodes().is_free(claim.to_clear())) continue;
    held.set_touched(claim.handle, false);
    work.claims.erase(&work.claims[at]);
  }
  return work.claims;
}

ALLOT_COMMON need engine_state::need_of(const job_record& job) const {
  if (job.is_service() || job.cancelled || job.held) return need::none;
  if (job.is_running()) {
    const run_record& run = held[job.run];
    const bool borrows = job.is_funded() && !run.is_funded() && run.state == run_state::exposed;
    return borrows ? need::funding : need::none;
  }
  if (!job.has_claim()) return need::start;
  return held[job.claim].kind == claim_kind::reservation ? need::reserved_start : need::none;
}

ALLOT_COMMON void engine_state::requeue(const job_record& job) {
  const need wanted = need_of(job);
  if (wanted == queue.need_of(job.handle)) return;
  queue.remove(job.handle);
  if (wanted == need::none) return;
  queue.push(job, wanted);
  retry_preemption(job.account);
}
#endif

}  // namespace allot::detail
