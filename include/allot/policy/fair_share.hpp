#pragma once

#include <allot/policy/ledger.hpp>
#include <allot/policy/shares.hpp>

namespace allot {

/// Among sibling accounts, the lowest (used + promised) / share goes first. Inside an account:
/// priority, then short jobs, then the longest wait.
struct fair_share {
  using roles = allot::roles<role::setup, role::account_ordering, role::ordering, role::upkeep,
                             role::explainer, role::observer<event::funded>>;
  using needs = allot::needs<shares, ledger>;

  /// How often every account is ranked again. An event ranks its own account at once.
  duration tick = std::chrono::minutes{5};
  /// For how long short jobs may overtake an account's oldest long job before it goes first.
  duration patience = std::chrono::hours{1};

  struct state {
    struct overtaken {
      std::uint64_t sequence = 0;
      instant since{};

      void persist(auto& archive) { archive(sequence, since); }
    };
    detail::table<account_id, overtaken> oldest{};
    detail::buffer<job_id> starved{};

    void persist(auto& archive) { archive(oldest, starved); }
  };
  static constexpr snapshot_section section{"allot.fair_share"};

  void set_up(auto& cycle) const {
    if (tick <= duration::zero() || !in_range(tick)) {
      detail::reject("fair_share.tick", {"the tick must be longer than 0s"});
    }
    if (!in_range(patience)) detail::reject("fair_share.patience", {"patience cannot be negative"});
    cycle.tick_every(std::min(tick, policy_of<ledger>(cycle).window / 24));
  }

  /// Accounts with no share come after all others, and among themselves by use.
  [[nodiscard]] static double rank(const auto& view, account_id account) {
    const auto standing = static_cast<double>(ledger::standing(view, account));
    const double share = state_of<shares>(view).of(account);
    return share > 0 ? standing / share : (standing + 1) * 1e200;
  }

  [[nodiscard]] static sort_key key(const facts& /*view*/, const job_record& job) {
    return {-job.priority, job.promoted ? 0.0 : 1.0, job.is_short() ? 0.0 : 1.0};
  }

  void observe(const event::funded& what, state& own, const facts& view) const;

  static void upkeep(auto& cycle) {
    detail::buffer<job_id>& starved = state_of<fair_share>(cycle).starved;
    for (const job_id id : starved) {
      if (const job_record* job = cycle.find(id); job && !job->is_running()) cycle.promote(*job);
    }
    starved.clear();
  }

  static void explain(const auto& view, const job_record& job, explanation& answer) {
    const usage_ledger& books = state_of<ledger>(view).books;
    view.accounts().climb(job.account, [&](account_id account) {
      if (account == account_id::root) return;
      const auto& siblings = view.accounts().children(view.accounts().parent(account));
      answer.standings.insert(
          answer.standings.begin(),
          {view.accounts().name(account), state_of<shares>(view).of(account),
           to_gpu_hours(books.used(account, view.now())),
           to_gpu_hours(books.promised(account, view.now())),
           static_cast<int>(view.rank_of(account)) + 1, static_cast<int>(siblings.size())});
    });
  }
};

namespace detail {
template <>
struct shortcuts<fair_share> {
  /// A protected run uses what it was promised, so only other runs and the window move a standing.
  static steady_rank rank(const auto& view, account_id account) {
    const usage_ledger& books = state_of<ledger>(view).books;
    const std::optional<double> weight = state_of<shares>(view).weight(account);
    if (!weight) return {fair_share::rank(view, account)};
    return {static_cast<double>(books.standing(account, view.now())) / *weight,
            books.unprotected_rate(account) == 0 ? books.next_step(view.now()) : view.now()};
  }
};
}  // namespace detail

#ifdef ALLOT_DEFINITIONS
ALLOT_COMMON void fair_share::observe(const event::funded& what, state& own,
                                      const facts& view) const {
  if (!what.job.is_short()) return;
  const job_record* passed = nullptr;
  view.each_first_of(what.job.account, [&](const job_record& job) {
    if (job.is_funded() && !job.is_short() && job.priority == what.job.priority &&
        (passed == nullptr || view.goes_before(job, *passed))) {
      passed = &job;
    }
  });
  if (passed == nullptr || passed->promoted) return;
  state::overtaken& oldest = own.oldest.ensure(what.job.account);
  if (oldest.sequence != passed->sequence) oldest = {passed->sequence, view.now()};
  if (view.now() - oldest.since >= patience) {
    own.starved.push_back(passed->id);
    oldest = {};
  }
}
#endif

}  // namespace allot
