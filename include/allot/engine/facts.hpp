#pragma once

#include <allot/engine/detail/state/engine_state.hpp>
#include <span>

namespace allot {

class facts;

namespace detail {
/// For allot's own policies, which keep indexes beside the engine's.
[[nodiscard]] inline const engine_state& state_behind(const facts& view);
}  // namespace detail

/// The part of a view that is the same for every composition: jobs, the queue, runs, claims and
/// GPUs. Code that needs no more can take this, and need not be a template. Never store one.
class facts {
 public:
  explicit facts(const detail::engine_state& state) : state_{&state} {}

  [[nodiscard]] instant now() const { return state_->now(); }
  /// The time of the last tick, when every account was ranked again.
  [[nodiscard]] instant last_tick() const { return state_->time.last_tick(); }
  [[nodiscard]] instant next_tick() const { return state_->time.next_tick(); }
  /// Whether this is a copy that has run on past the host's time, to find expected starts.
  [[nodiscard]] bool looks_ahead() const { return state_->time.looks_ahead(); }
  [[nodiscard]] const allot::cluster& cluster() const { return state_->cluster(); }
  [[nodiscard]] const account_tree& accounts() const { return state_->accounts; }

  [[nodiscard]] const job_record& operator[](job_handle job) const { return state_->jobs[job]; }
  [[nodiscard]] const run_record& operator[](run_handle run) const { return held()[run]; }
  [[nodiscard]] const claim_record& operator[](claim_handle claim) const { return held()[claim]; }

  /// The job with this id, or null.
  [[nodiscard]] const job_record* find(job_id id) const { return state_->jobs.find(id); }

  /// Calls `visit` on each job that has not ended, in no order. Services are left out.
  void each_job(auto visit) const { state_->jobs.each(visit); }

  [[nodiscard]] const std::string& user(const job_record& job) const {
    return state_->jobs.user(job);
  }

  /// For a gate: whether this is no job's own record, but the terms that `extend` asks for.
  [[nodiscard]] bool is_extension(const job_record& job) const {
    return job.is_running() && job.span() > (*this)[job.handle].span();
  }

  // The queue.

  /// Whether `left` ranks ahead of `right`. False for all if no policy orders accounts.
  [[nodiscard]] bool ranks_before(account_id left, account_id right) const {
    return state_->queue.ranks_before(left, right);
  }

  /// An account's place among its siblings, from 0.
  [[nodiscard]] std::size_t rank_of(account_id account) const {
    return state_->queue.accounts().ranks().position(account);
  }

  /// Whether `left` has its turn before `right`.
  [[nodiscard]] bool goes_before(const job_record& left, const job_record& right) const {
    return state_->queue.goes_before(left, right);
  }

  /// Calls `visit` on each job that waits for GPUs and has no hand-over, in no order.
  void each_waiting(auto visit) const {
    each_job([&](const job_record& job) {
      if (state_->waits(job)) visit(job);
    });
  }

  /// Calls `visit` on at least the first waiting job of each of an account's shapes, in no order.
  void each_first_of(account_id account, auto visit) const {
#ifdef __GNUC__
    // These records lie far apart, and have seldom been read of late.
    for (const auto [hash, lane] : state_->queue[account].lanes) {
      const job_record& job = (*this)[state_->queue[lane].first];
      __builtin_prefetch(&job.priority);
      __builtin_prefetch(&job.interrupted);
    }
#endif
    for (const auto [hash, lane] : state_->queue[account].lanes) {
      const job_record& job = (*this)[state_->queue[lane].first];
      if (!job.is_running() && !state_->queue[lane].stepped_into) visit(job);
    }
    for (const detail::passed_job& passed : state_->queue.set_aside()) {
      const job_record& job = (*this)[passed.job];
      if (passed.was_first && job.account == account && state_->waits(job)) visit(job);
    }
  }

  // GPUs.

  [[nodiscard]] int healthy_gpus() const { return nodes().healthy_gpus(); }
  [[nodiscard]] int free_gpus() const { return nodes().free_gpus(); }
  /// The free GPUs that nobody has claimed.
  [[nodiscard]] const gpu_pool& open_gpus() const { return nodes().open(); }
  /// For a gate, this includes those that are being handed over, as `each_run` does.
  [[nodiscard]] int held_gpus() const {
    int pending = 0;
    each_pending([&](const claim_record& claim) { pending += (*this)[claim.job].size.gpus; });
    return gpus_in(run_state::safe) + gpus_in(run_state::exposed) + gpus_in(run_state::leaving) +
           gpus_in(run_state::late) + pending;
  }
  [[nodiscard]] int gpus_in(run_state state) const { return held().gpus_in(state); }
  /// Held by exposed runs that are not funded.
  [[nodiscard]] int unfunded_gpus() const { return held().unfunded_gpus(); }
  [[nodiscard]] gpu_mask healthy_on(node_id node) const { return nodes()[node].healthy; }
  [[nodiscard]] gpu_mask free_on(node_id node) const { return nodes()[node].free(); }
  [[nodiscard]] bool is_free(const block& gpus) const { return nodes().is_free(gpus); }
  /// The CPUs and memory of a node that no run and no other work has. Vast where it has no limit.
  [[nodiscard]] const resources& spare_on(node_id node) const { return nodes().spare(node); }

  /// Whether a run that is safe, or late, holds any of `gpus`.
  [[nodiscard]] bool is_shielded(const block& gpus) const;
  [[nodiscard]] bool is_healthy(const block& gpus) const;

  // Runs and claims. The lists have no order, and a transaction changes them.

  [[nodiscard]] std::span<const run_handle> runs(run_state state) const { return held().in(state); }
  [[nodiscard]] std::span<const claim_handle> claims(claim_kind kind) const {
    return held().of(kind);
  }
  [[nodiscard]] std::span<const claim_handle> touched_claims() const { return held().touched(); }
  [[nodiscard]] const allot::timeline& timeline() const { return nodes().timeline(); }

  /// A gate is also shown a run, with no handle, for each other job whose hand-over is pending.
  /// Otherwise it would let any number of them clear room, and refuse them once they had.
  void each_run(auto visit) const {
    for (const run_state state :
         {run_state::safe, run_state::exposed, run_state::leaving, run_state::late}) {
      for (const run_handle run : runs(state)) visit((*this)[run]);
    }
    each_pending([&](const claim_record& claim) {
      run_record run = state_->next_run((*this)[claim.job], claim.gpus, claim.funded);
      run.gpus = claim.gpus;
      visit(std::as_const(run));
    });
  }

  /// Calls `visit` once on each run that holds any of `gpus`.
  void each_holder(const block& gpus, auto visit) const { held().each_holder(gpus, visit); }

  /// The first claim on any of `gpus` that `accept` takes, or `claim_handle::none`. No booking.
  [[nodiscard]] claim_handle find_claim(const block& gpus, auto accept) const {
    return held().find_claim(gpus, accept);
  }

  /// Calls `visit` on each claim that an open transaction proposes. Observers have not heard of it.
  void each_proposed_claim(auto visit) const {
    for (const detail::step& done : state_->proposed.steps()) {
      if (done.what == detail::step::kind::claim) visit((*this)[done.claim]);
    }
  }

  /// The soonest that a run's GPUs can be clear: `never` for a replica or a late run.
  [[nodiscard]] instant clears_at(const run_record& run) const { return state_->clears_at(run); }

  /// The same for all the runs on `gpus`, from now to `latest`.
  [[nodiscard]] instant clears_at(const block& gpus, instant latest = instant::max()) const;

  /// The end of a run's protection, less what interruptions have added. A drain waits no longer.
  [[nodiscard]] instant assured_until(const run_record& run) const {
    return state_->assured_until(run);
  }

  /// When a job's run is taken to end: at its estimate, else at its minimum runtime. One that has
  /// outrun that is taken to go on for as long again.
  [[nodiscard]] instant presumed_end(const run_record& run) const;

  // Bookings.

  /// Those that have not ended, in the order that they were made.
  [[nodiscard]] std::span<const booking_record> bookings() const { return state_->bookings.all(); }

  /// For a gate or a filter: the booking on whose nodes alone the job is being tried, or null.
  [[nodiscard]] const booking_record* booking_for(const job_record& job) const {
    return state_->bookings.visited_by(job, accounts());
  }

  /// When a job that is being tried there would start: now, or once its victims have left.
  [[nodiscard]] instant booked_start(const job_record& job) const {
    return state_->bookings.starts_at_once() ? now() : now() + job.protection.grace;
  }

  /// Whether another's claim or a booking would keep the job from starting on `gpus` at `time`.
  [[nodiscard]] bool is_barred(const job_record& job, const block& gpus, instant time) const {
    return state_->is_barred(job, gpus, true, time, time + job.span());
  }

 protected:
  [[nodiscard]] const detail::engine_state& engine_state() const { return *state_; }

  void ask_gates_about(const job_record& job) { at_gate_ = job.handle; }

 private:
  friend const detail::engine_state& detail::state_behind(const facts& view);

  void each_pending(auto visit) const {
    if (at_gate_ == job_handle::none) return;
    for (const claim_handle handle : claims(claim_kind::hand_over)) {
      const claim_record& claim = (*this)[handle];
      if (claim.job != at_gate_ && !(*this)[claim.job].is_running()) visit(claim);
    }
  }

  [[nodiscard]] const detail::allocations& held() const { return state_->held; }
  [[nodiscard]] const detail::node_table& nodes() const { return state_->nodes(); }

  const detail::engine_state* state_;
  job_handle at_gate_ = job_handle::none;
};

inline const detail::engine_state& detail::state_behind(const facts& view) { return *view.state_; }

#ifdef ALLOT_DEFINITIONS
ALLOT_COMMON bool facts::is_shielded(const block& gpus) const {
  for (const slice& part : gpus) {
    const auto& node = nodes()[part.node];
    if ((part.gpus & node.held & ~node.preemptible) != 0) return true;
  }
  return false;
}

ALLOT_COMMON bool facts::is_healthy(const block& gpus) const {
  return std::ranges::all_of(
      gpus, [this](const slice& part) { return (part.gpus & ~healthy_on(part.node)) == 0; });
}

ALLOT_COMMON instant facts::clears_at(const block& gpus, instant latest) const {
  instant clear = now();
  held().any_holder(gpus, [&](const run_record& run) {
    return (clear = std::max(clear, clears_at(run))) >= latest;
  });
  return std::min(clear, latest);
}

ALLOT_COMMON instant facts::presumed_end(const run_record& run) const {
  const job_record& job = (*this)[run.job];
  const duration left = job.has_estimate ? job.expected - job.worked : job.expected;
  const instant end = run.started + (left > duration::zero() ? left : resumable_min_runtime);
  return end > now() ? end : now() + (now() - run.started);
}
#endif

}  // namespace allot
