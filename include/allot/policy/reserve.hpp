#pragma once

#include <allot/detail/random.hpp>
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
                             role::observer<event::claimed, event::unclaimed, event::started,
                                            event::funded, event::extended>>;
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
      /// No job is overdue before this, while the account's queue has had only so many edits.
      instant overdue_from{};
      std::uint64_t edits = 0;

      void persist(auto& archive) { archive(holds, failed_job, failed_round, last_out_of_turn); }
    };
    detail::table<account_id, account> accounts{};
    /// Jobs whose claims were broken, to reserve again first.
    detail::buffer<job_id> broken{};
    /// Grows at each tick, and whenever a reservation ends.
    std::uint64_t round = 1;
    std::size_t improvements = 0;
    std::size_t last_looked_at = 0;
    std::size_t looks_left = 0;
    instant tick{};
    detail::buffer<job_handle> holders{};
    /// How often the right to reserve has been passed on since the last grant or claim.
    int passed_on = 0;
    /// Until a run has been protected to its time limit, no reservation can count on one.
    bool knows_limits = false;

    void persist(auto& archive) {
      archive(accounts, broken, round, improvements, last_looked_at, tick);
      if (archive.version() >= 2) archive(looks_left);
    }
  };
  static constexpr snapshot_section section{"allot.reserve", 2};

  static void set_up(auto& cycle) {
    cycle.tick_every(std::chrono::minutes{5});
    for (state::account& next : state_of<reserve>(cycle).accounts) next.overdue_from = {};
    cycle.each_job([&](const job_record& job) {
      state_of<reserve>(cycle).knows_limits |= job.limit.protects();
    });
  }

  static void observe(const event::started& /*what*/, state& own, const facts& /*view*/) {
    own.passed_on = 0;
  }

  static void observe(const event::funded& what, state& own, const facts& /*view*/) {
    own.passed_on = 0;
    own.knows_limits |= what.job.limit.protects();
  }

  static void observe(const event::extended& what, state& own, const facts& /*view*/) {
    own.knows_limits |= what.job.limit.protects();
  }

  static void observe(const event::claimed& what, state& own, const facts& /*view*/) {
    own.passed_on = 0;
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
    if (account.holds || own.passed_on++ > most_passed_on) return verdict::pass;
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
    own.passed_on = 0;
    drop_refused(cycle, own, ticked);
    tend_reservations(cycle, own, ticked);
    mend_broken(cycle, own);
    if (own.knows_limits && has_open_node(cycle)) offer_open_nodes(cycle, own);
    const std::size_t accounts = cycle.accounts().size() - 1;
    // A quiet cluster has had too few decisions since the last tick.
    const std::size_t most = looks_in_a_decision + (ticked ? own.looks_left : 0);
    if (ticked)
      own.looks_left =
          std::min(accounts, std::clamp(accounts / 6, looks_in_a_decision, looks_in_a_tick));
    for (std::size_t left = most; left > 0 && own.looks_left > 0; --left, --own.looks_left) {
      own.last_looked_at = own.last_looked_at % accounts + 1;
      reserve_overdue(cycle, static_cast<account_id>(own.last_looked_at));
    }
  }

 private:
  using reservation = detail::reservation;

  /// Accounts take turns to be searched for overdue jobs, so that a decision stays short. Of many,
  /// a sixth have theirs after each tick.
  static constexpr std::size_t looks_in_a_tick = 200;
  static constexpr std::size_t looks_in_a_decision = 20;

  /// Once so many accounts have found nothing to reserve, there is little left for any.
  static constexpr int most_passed_on = 32;

  static constexpr std::size_t asked_in_a_decision = 8;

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
  /// passes. Where reservations are many, those that nothing has touched take turns between ticks.
  static void drop_refused(auto& cycle, state& own, bool ticked) {
    const std::size_t turns =
        cycle.claims(claim_kind::reservation).size() / asked_in_a_decision + 1;
    const auto turn = detail::random{static_cast<std::uint64_t>(cycle.now().count())}.below(turns);
    list_holders(cycle, own, cycle.claims(claim_kind::reservation), [&](const claim_record& claim) {
      return !cycle.template claim_is_honoured<role::gate>(cycle[claim.job]) &&
             (ticked || claim.touched || index_of(claim.handle) % turns == turn);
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
                 [&](const claim_record& claim) {
                   return claim.kind == claim_kind::reservation &&
                          (claim.touched || !cycle.is_shielded(claim.to_clear()));
                 });
    for (const job_handle holder : own.holders) reservation::settle(cycle, cycle[holder]);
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
    state::account& account = own.accounts.ensure(id);
    const std::uint64_t edits = detail::state_behind(cycle).queue[id].edits;
    if (account.holds || (account.edits == edits && account.overdue_from > cycle.now())) return;
    account.edits = edits;
    const job_record* job = find_overdue(cycle, account, state_of<shares>(cycle), id);
    if (job != nullptr && start_or_reserve(cycle, *job))
      own.accounts[id].last_out_of_turn = cycle.now();
  }

  /// Of the jobs of the account's highest priority, the one whose wait times width is the
  /// greatest. Each reservation out of turn must be earned anew, so they never exceed the share.
  [[nodiscard]] const job_record* find_overdue(const facts& view, state::account& own,
                                               const share_table& table, account_id id) const;

  static bool start_or_reserve(auto& cycle, const job_record& job) {
    if (!job.is_funded() || state_of<reserve>(cycle).accounts.ensure(job.account).holds)
      return false;
    if (cycle.refusal_for(job)) return false;
    return cycle.try_start(job) || reservation::make(cycle, job, false, true) ||
           reservation::make(cycle, job, true);
  }
};

#ifdef ALLOT_DEFINITIONS
ALLOT_COMMON const job_record* reserve::next_to_improve(const facts& view, state& own) {
  own.holders.clear();
  for (const claim_handle claim : view.claims(claim_kind::reservation)) {
    if (view[view[claim].job].size.gpus > 1) own.holders.push_back(view[claim].job);
  }
  if (own.holders.empty()) return nullptr;
  job_handle* const next = &own.holders[own.improvements++ % own.holders.size()];
  std::ranges::nth_element(own.holders, next, {},
                           [&](job_handle job) { return view[job].sequence; });
  return &view[*next];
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

ALLOT_COMMON const job_record* reserve::find_overdue(const facts& view, state::account& own,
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
  const double earnings = table.of(id) * view.cluster().gpus();
  const auto price = [](const job_record& job) {
    return job.size.gpus * to_hours(std::max(job.min_runtime, job.charge()));
  };
  const auto saved_for = [&](const job_record& job) {
    return std::min(waited(job), view.now() - own.last_out_of_turn);
  };
  // Only a wider job can become the neediest by waiting.
  own.overdue_from = never;
  view.each_first_of(id, [&](const job_record& job) {
    if (neediest == nullptr || job.size.gpus == 1 ||
        (&job != neediest && job.size.gpus <= neediest->size.gpus))
      return;
    const double hours = std::min(to_hours(max_time), price(job) / earnings) * 0.999;
    const duration to_save{static_cast<duration::rep>(hours * 3.6e6)};
    own.overdue_from = std::min(
        own.overdue_from, view.now() + std::max(patience - waited(job), to_save - saved_for(job)));
  });
  if (neediest == nullptr || neediest->size.gpus == 1 || waited(*neediest) < patience)
    return nullptr;
  return earnings * to_hours(saved_for(*neediest)) >= price(*neediest) ? neediest : nullptr;
}
#endif

}  // namespace allot
