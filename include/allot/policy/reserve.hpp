#pragma once

#include <allot/policy/preempt.hpp>
#include <allot/policy/shares.hpp>
#include <tuple>

namespace allot {

/// The first funded job that cannot start reserves the block that clears soonest, and starts there
/// within the longest minimum runtime plus the grace. An account holds one reservation at most.
///
/// A reservation takes nothing from a better-ranked account, or an account that merely had nothing
/// waiting would lose its share. So that this cannot starve a wide job, an overdue one reserves out
/// of turn, over narrower runs of any rank, once its account's share has paid for it.
struct reserve {
  using roles = allot::roles<role::setup, role::blockage, role::upkeep,
                             role::observer<event::claimed, event::unclaimed>>;
  using needs = allot::needs<shares>;

  /// The wait after which a job is overdue.
  duration patience = longest_min_runtime;

  struct state {
    struct account {
      bool holds = false;
      /// The job that last found nothing to reserve, and the round in which it did.
      std::uint64_t failed_job = 0;
      std::uint64_t failed_round = 0;
      instant last_out_of_turn{};

      void persist(auto& archive) { archive(holds, failed_job, failed_round, last_out_of_turn); }
    };
    detail::table<account_id, account> accounts{};
    /// Jobs whose claims were broken, to reserve again first.
    detail::buffer<job_id> broken{};
    /// Grows at each tick, and whenever a reservation ends.
    std::uint64_t round = 1;
    std::size_t improvements = 0;
    std::size_t last_looked_at = 0;
    instant tick{};
    detail::buffer<job_handle> holders{};

    void persist(auto& archive) {
      archive(accounts, broken, round, improvements, last_looked_at, tick);
    }
  };
  static constexpr snapshot_section section{"allot.reserve"};

  [[gnu::cold]] static void set_up(auto& cycle) { cycle.tick_every(std::chrono::minutes{5}); }

  static void observe(const event::claimed& what, state& own, const auto& /*view*/) {
    if (what.claim.kind == claim_kind::reservation)
      own.accounts.ensure(what.job.account).holds = true;
  }

  static void observe(const event::unclaimed& what, state& own, const auto& /*view*/) {
    if (what.broken && !what.job.is_service()) own.broken.push_back(what.job.id);
    if (what.claim.kind != claim_kind::reservation) return;
    own.accounts[what.job.account].holds = false;
    ++own.round;
  }

  /// A first job that has nothing to reserve passes the right on.
  static verdict blocked(auto& cycle, const job_record& job) {
    state& own = state_of<reserve>(cycle);
    state::account& account = own.accounts.ensure(job.account);
    if (account.holds) return verdict::pass;
    const bool tried = account.failed_job == job.sequence && account.failed_round == own.round;
    if (!job.is_funded() || tried) return verdict::next_account;
    if (try_reserve(cycle, job, false)) return verdict::acted;
    account.failed_job = job.sequence;
    account.failed_round = own.round;
    return verdict::next_account;
  }

  void upkeep(auto& cycle) const {
    state& own = state_of<reserve>(cycle);
    const bool ticked = std::exchange(own.tick, cycle.last_tick()) != cycle.last_tick();
    if (ticked) ++own.round;
    tend_reservations(cycle, own, ticked);
    mend_broken(cycle, own);
    if (!ticked) return;
    const std::size_t accounts = cycle.accounts().size() - 1;
    for (std::size_t left = std::min(accounts, looks_in_a_tick); left > 0; --left) {
      own.last_looked_at = own.last_looked_at % accounts + 1;
      reserve_overdue(cycle, static_cast<account_id>(own.last_looked_at));
    }
    if (accounts <= looks_in_a_tick) own.last_looked_at = 0;
  }

 private:
  /// More accounts than this take turns to be searched for overdue jobs, so that a tick stays
  /// short.
  static constexpr std::size_t looks_in_a_tick = 200;

  static void tend_reservations(auto& cycle, state& own, bool ticked) {
    own.holders.clear();
    for (const claim_handle handle :
         ticked ? cycle.claims(claim_kind::reservation) : cycle.touched_claims()) {
      if (cycle[handle].kind == claim_kind::reservation) own.holders.push_back(cycle[handle].job);
    }
    detail::sort(own.holders, [&](job_handle left, job_handle right) {
      return cycle[left].sequence < cycle[right].sequence;
    });
    for (const job_handle holder : own.holders) {
      const claim_record& claim = cycle[cycle[holder].claim];
      if (claim.touched || !cycle.is_shielded(claim.gpus)) settle(cycle, cycle[holder]);
    }
    if (ticked) improve_one(cycle, own);
  }

  /// At each tick, one reservation in turn moves if another block now clears sooner. One of a
  /// single GPU idles nothing while it waits, so it stays.
  static void improve_one(auto& cycle, state& own) {
    std::size_t movable = 0;
    for (const job_handle holder : own.holders) {
      const job_record& job = cycle[holder];
      if (job.size.gpus > 1 && job.has_claim() &&
          cycle[job.claim].kind == claim_kind::reservation) {
        own.holders[movable++] = holder;
      }
    }
    if (movable == 0) return;
    try_reserve(cycle, cycle[own.holders[own.improvements++ % movable]], false);
  }

  static void mend_broken(auto& cycle, state& own) {
    for (std::size_t left = own.broken.size(); left > 0; --left) {
      const job_record* job = cycle.find(own.broken[0]);
      own.broken.erase(own.broken.begin());
      if (job == nullptr || job->is_running() || job->has_claim()) continue;
      cycle.promote(*job);
      start_or_reserve(cycle, *job);
    }
  }

  /// Of the jobs of the account's highest priority, it serves the one whose wait times width is
  /// the greatest. Each reservation out of turn must be earned anew, so they never exceed the
  /// share.
  void reserve_overdue(auto& cycle, account_id id) const {
    if (state_of<reserve>(cycle).accounts.ensure(id).holds) return;
    const auto waited = [&](const job_record& job) {
      return cycle.now() - std::max(job.since, job.interrupted.at);
    };
    const job_record* neediest = nullptr;
    std::tuple<double, double, std::uint64_t> most{};
    cycle.each_first_of(id, [&](const job_record& job) {
      const std::tuple need{job.priority, job.size.gpus * to_hours(waited(job)), ~job.sequence};
      if (!job.is_funded() || need < most) return;
      neediest = &job;
      most = need;
    });
    if (neediest == nullptr || neediest->size.gpus == 1 || waited(*neediest) < patience) return;
    const instant last = state_of<reserve>(cycle).accounts[id].last_out_of_turn;
    const double earned = state_of<shares>(cycle).of(id) * cycle.cluster().gpus() *
                          to_hours(std::min(waited(*neediest), cycle.now() - last));
    if (earned >= neediest->size.gpus * to_hours(neediest->min_runtime) &&
        start_or_reserve(cycle, *neediest)) {
      state_of<reserve>(cycle).accounts[id].last_out_of_turn = cycle.now();
    }
  }

  static bool start_or_reserve(auto& cycle, const job_record& job) {
    if (!job.is_funded() || state_of<reserve>(cycle).accounts.ensure(job.account).holds)
      return false;
    if (cycle.refusal_for(job)) return false;
    return cycle.try_start(job) || try_reserve(cycle, job, false) || try_reserve(cycle, job, true);
  }

  [[nodiscard]] static bool may_take(const auto& view, const job_record& job, const run_record& run,
                                     bool out_of_turn) {
    const bool narrower = run.width < job.size.gpus;
    if (run.account != job.account) {
      return (out_of_turn && narrower) || !run.is_funded() ||
             !view.ranks_before(run.account, job.account);
    }
    return (narrower && view[run.job].priority == job.priority) ||
           view.displaces(job, run) != cause::none;
  }

  static bool try_reserve(auto& cycle, const job_record& job, bool out_of_turn) {
    const instant to_beat = job.has_claim() ? cycle[job.claim].from : never;
    const room* found = cycle.find_soonest(job, [&](const run_record& run) {
      const instant clears = run.safe_until == never ? never : cycle.clears_at(run);
      return clears < to_beat && may_take(cycle, job, run, out_of_turn) ? clears : never;
    });
    if (found == nullptr || found->clear_at >= to_beat) return false;
    const bool made = cycle.enact([&](auto& change) {
      return change.reserve(job, found->gpus, found->clear_at) != claim_handle::none;
    });
    if (made) settle(cycle, job);
    return made;
  }

  /// Brings a reservation forward as its runs end, and gives notice once none is protected.
  static void settle(auto& cycle, const job_record& job) {
    const claim_record& claim = cycle[job.claim];
    instant clear = cycle.now();
    cycle.each_holder(
        claim.gpus, [&](const run_record& run) { clear = std::max(clear, cycle.clears_at(run)); });
    cycle.tighten(claim, clear);
    if (cycle.is_shielded(claim.gpus)) return;
    if (const auto refused = cycle.refusal_for(job); refused && !refused->may_borrow) {
      return cycle.drop(job.claim);
    }
    if (cycle.try_start(job)) return;
    const room* found =
        cycle.find_room(job, [&](const run_record& run) { return run.gpus.overlaps(claim.gpus); });
    const auto why = [&](const run_record& run) {
      return cycle.displaces(job, run) == cause::rotation ? cause::rotation : cause::reservation;
    };
    if (found != nullptr) {
      cycle.enact([&](auto& change) { return clear_room(cycle, change, job, *found, why); });
    } else if (cycle.now() > claim.from) {
      cycle.drop(job.claim, true);
    }
  }
};

}  // namespace allot
