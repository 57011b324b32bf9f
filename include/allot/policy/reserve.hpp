#pragma once

#include <allot/policy/detail/reservation.hpp>
#include <allot/policy/shares.hpp>

namespace allot {

/// The first funded job that cannot start reserves the block that clears soonest, and starts by the
/// time that it is told. An account holds one reservation at most.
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

  static void set_up(auto& cycle) { cycle.tick_every(std::chrono::minutes{5}); }

  static void observe(const event::claimed& what, state& own, const facts& /*view*/) {
    if (what.claim.kind == claim_kind::reservation)
      own.accounts.ensure(what.job.account).holds = true;
  }

  static void observe(const event::unclaimed& what, state& own, const facts& /*view*/) {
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
    if (reservation::make(cycle, job, false)) return verdict::acted;
    account.failed_job = job.sequence;
    account.failed_round = own.round;
    return verdict::next_account;
  }

  void upkeep(auto& cycle) const {
    state& own = state_of<reserve>(cycle);
    const bool ticked = std::exchange(own.tick, cycle.last_tick()) != cycle.last_tick();
    if (ticked) ++own.round;
    drop_refused(cycle, own);
    tend_reservations(cycle, own, ticked);
    mend_broken(cycle, own);
    if (has_open_node(cycle)) offer_open_nodes(cycle, own);
    if (!ticked) return;
    const std::size_t accounts = cycle.accounts().size() - 1;
    for (std::size_t left = std::min(accounts, looks_in_a_tick); left > 0; --left) {
      own.last_looked_at = own.last_looked_at % accounts + 1;
      reserve_overdue(cycle, static_cast<account_id>(own.last_looked_at));
    }
    if (accounts <= looks_in_a_tick) own.last_looked_at = 0;
  }

 private:
  using reservation = detail::reservation;

  /// More accounts than this take turns to be searched for overdue jobs, so that a tick stays
  /// short.
  static constexpr std::size_t looks_in_a_tick = 200;

  /// Lists the jobs of the claims that `select` accepts, in the order of submission.
  static void list_holders(const facts& view, state& own, std::span<const claim_handle> claims,
                           auto select) {
    const auto older = [&](job_handle left, job_handle right) {
      return view[left].sequence < view[right].sequence;
    };
    own.holders.clear();
    for (const claim_handle claim : claims) {
      if (select(view[claim])) own.holders.insert_sorted(view[claim].job, older);
    }
  }

  /// GPUs must not idle for a job that a gate would keep off them. It reserves again once it
  /// passes.
  static void drop_refused(auto& cycle, state& own) {
    list_holders(cycle, own, cycle.claims(claim_kind::reservation), [&](const claim_record& claim) {
      return !cycle.template claim_is_honoured<role::gate>(cycle[claim.job]);
    });
    for (const job_handle holder : own.holders) {
      const claim_record& claim = cycle[cycle[holder].claim];
      const std::optional<refusal> refused = cycle.refusal_for(cycle[holder]);
      if (refused && !refused->may_borrow && refused->retry_at > claim.from)
        cycle.drop(claim.handle);
    }
  }

  static void tend_reservations(auto& cycle, state& own, bool ticked) {
    list_holders(cycle, own,
                 ticked ? cycle.claims(claim_kind::reservation) : cycle.touched_claims(),
                 [](const claim_record& claim) { return claim.kind == claim_kind::reservation; });
    for (const job_handle holder : own.holders) {
      const claim_record& claim = cycle[cycle[holder].claim];
      if (claim.touched || !cycle.is_shielded(claim.to_clear()))
        reservation::settle(cycle, cycle[holder]);
    }
    if (const job_record* next = ticked ? next_to_improve(cycle, own) : nullptr)
      reservation::make(cycle, *next, false);
  }

  /// At each tick, one reservation in turn moves if another block now clears sooner. One of a
  /// single GPU idles nothing while it waits, so it stays.
  static const job_record* next_to_improve(const facts& view, state& own);

  [[nodiscard]] static bool has_open_node(const facts& view) {
    return view.open_gpus().whole_gpus() > 0;
  }

  /// Lists the jobs that have reserved several nodes and wait for a time limit, in their turns.
  static void list_counting_on_limits(const facts& view, state& own);

  /// Most jobs end well before their time limits. A node that clears early goes to a reservation
  /// that counts on a limit, before the queue fills it for days again.
  static void offer_open_nodes(auto& cycle, state& own) {
    list_counting_on_limits(cycle, own);
    for (const job_handle holder : own.holders) {
      if (has_open_node(cycle)) reservation::make(cycle, cycle[holder], false);
    }
  }

  static void mend_broken(auto& cycle, state& own) {
    for (std::size_t left = own.broken.size(); left > 0; --left) {
      const job_record* job = cycle.find(own.broken[0]);
      own.broken.erase(own.broken.begin());
      if (job == nullptr || job->held || job->is_running() || job->has_claim()) continue;
      cycle.promote(*job);
      start_or_reserve(cycle, *job);
    }
  }

  void reserve_overdue(auto& cycle, account_id id) const {
    state& own = state_of<reserve>(cycle);
    if (own.accounts.ensure(id).holds) return;
    const job_record* job = find_overdue(cycle, own, state_of<shares>(cycle), id);
    if (job != nullptr && start_or_reserve(cycle, *job))
      own.accounts[id].last_out_of_turn = cycle.now();
  }

  /// Of the jobs of the account's highest priority, the one whose wait times width is the
  /// greatest. Each reservation out of turn must be earned anew, so they never exceed the share.
  [[nodiscard]] const job_record* find_overdue(const facts& view, const state& own,
                                               const share_table& table, account_id id) const;

  static bool start_or_reserve(auto& cycle, const job_record& job) {
    if (!job.is_funded() || state_of<reserve>(cycle).accounts.ensure(job.account).holds)
      return false;
    if (cycle.refusal_for(job)) return false;
    return cycle.try_start(job) || reservation::make(cycle, job, false) ||
           reservation::make(cycle, job, true);
  }
};

#ifdef ALLOT_DEFINITIONS
ALLOT_COMMON const job_record* reserve::next_to_improve(const facts& view, state& own) {
  std::size_t movable = 0;
  for (const job_handle holder : own.holders) {
    const job_record& job = view[holder];
    if (job.size.gpus > 1 && job.has_claim() && view[job.claim].kind == claim_kind::reservation) {
      own.holders[movable++] = holder;
    }
  }
  return movable == 0 ? nullptr : &view[own.holders[own.improvements++ % movable]];
}

ALLOT_COMMON void reserve::list_counting_on_limits(const facts& view, state& own) {
  const auto sooner = [&](job_handle left, job_handle right) {
    return view.goes_before(view[left], view[right]);
  };
  own.holders.clear();
  for (const claim_handle handle : view.claims(claim_kind::reservation)) {
    const claim_record& claim = view[handle];
    if (claim.gpus.nodes() == 1) continue;
    bool counts = false;
    view.each_holder(claim.to_clear(),
                     [&](const run_record& run) { counts |= view[run.job].limit.protects(); });
    if (counts) own.holders.insert_sorted(claim.job, sooner);
  }
}

ALLOT_COMMON const job_record* reserve::find_overdue(const facts& view, const state& own,
                                                     const share_table& table,
                                                     account_id id) const {
  const auto waited = [&](const job_record& job) {
    return view.now() - std::max(job.since, job.interrupted.at);
  };
  const job_record* neediest = nullptr;
  double priority = -HUGE_VAL;
  double most = -1;
  view.each_first_of(id, [&](const job_record& job) {
    if (job.priority < priority) return;
    const double need = job.size.gpus * to_hours(waited(job));
    if ((need < most && job.priority == priority) || !job.is_funded()) return;
    if (need == most && job.priority == priority && job.sequence > neediest->sequence) return;
    neediest = &job;
    priority = job.priority;
    most = need;
  });
  if (neediest == nullptr || neediest->size.gpus == 1 || waited(*neediest) < patience)
    return nullptr;
  const duration saved_for =
      std::min(waited(*neediest), view.now() - own.accounts[id].last_out_of_turn);
  const double earned = table.of(id) * view.cluster().gpus() * to_hours(saved_for);
  const double price =
      neediest->size.gpus * to_hours(std::max(neediest->min_runtime, neediest->charge()));
  return earned >= price ? neediest : nullptr;
}
#endif

}  // namespace allot
