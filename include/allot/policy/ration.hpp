#pragma once

#include <allot/policy/ledger.hpp>
#include <allot/policy/lend.hpp>
#include <allot/policy/shares.hpp>

namespace allot {

/// Keeps part of a busy cluster on loan, so that short jobs and accounts that are behind always
/// find GPUs that can be cleared at once.
///
/// An account is owed its share while it asks for it. Once it has had more than that in the window,
/// its long resumable jobs borrow instead of being promised GPUs, until enough is on loan. Its
/// jobs that would run to their time limits cannot borrow, so they wait.
struct ration {
  using roles = allot::roles<
      role::setup, role::gate, role::guarantor,
      role::observer<event::submitted, event::ended, event::hold_changed, event::used>>;
  using needs = allot::needs<shares, ledger, lend>;

  /// Nothing is held back until this part of the healthy GPUs is protected.
  double when_protected = 0.4;
  /// Nor while this part runs unfunded. Where that is less than a node, nor is a job that is wider.
  double on_loan = 0.125;
  /// A job that runs to its time limit, and fits a node, leaves this part free or unfunded.
  double within_reach = 0.03;

  struct state {
    struct account {
      std::int64_t asked = 0;
      double lowest_priority = HUGE_VAL;

      void persist(auto& archive) { archive(asked, lowest_priority); }
    };
    detail::table<account_id, account> accounts{};
    usage_ledger owed{};

    void persist(auto& archive) { archive(accounts, owed); }
  };
  static constexpr snapshot_section section{"allot.ration"};

  static void set_up(auto& cycle) {
    const duration window = std::max(policy_of<ledger>(cycle).window, duration{1});
    if (state& own = state_of<ration>(cycle); own.accounts.size() == 0)
      own.owed = usage_ledger{window};
  }

  static void observe(const event::submitted& what, state& own, const auto& view) {
    double& lowest = own.accounts.ensure(what.job.account).lowest_priority;
    lowest = std::min(lowest, what.job.priority);
    if (!what.job.held) ask(own, view, state_of<shares>(view), what.job, what.job.size.gpus);
  }

  static void observe(const event::ended& what, state& own, const auto& view) {
    if (!what.job.held) ask(own, view, state_of<shares>(view), what.job, -what.job.size.gpus);
  }

  static void observe(const event::hold_changed& what, state& own, const auto& view) {
    ask(own, view, state_of<shares>(view), what.job, (what.job.held ? -1 : 1) * what.job.size.gpus);
  }

  /// What was asked for at the time is not known, so such use counts as owed.
  static void observe(const event::used& what, state& own, const facts& view) {
    own.accounts.ensure(what.account);
    own.owed.amend(what.account, view.now(), what.rate, what.from, what.until);
  }

  [[nodiscard]] static bool honours_claim(const auto& /*view*/, const job_record& /*job*/) {
    return true;
  }

  [[nodiscard]] std::optional<refusal> refuse(const auto& view, const job_record& job) const {
    if (view.is_extension(job) && outgrows_its_turn(view, job)) {
      return refusal{.rule = "it went before an older job of its account by being short",
                     .why = cause::queue_order};
    }
    if (!is_rationed(job) || !is_busy(view) || view.booking_for(job) != nullptr)
      return std::nullopt;
    const bool borrows = view.loan_for(job).has_value();
    if (borrows ? !lacks_loans(view, job) : !job.is_fragile()) return std::nullopt;
    const state& own = state_of<ration>(view);
    const usage_ledger& books = state_of<ledger>(view).books;
    if (books.rate(job.account) == 0) return std::nullopt;
    const gpu_time used = books.used(job.account, view.now());
    const gpu_time owed = own.owed.used(job.account, view.now());
    if (used <= owed || !(borrows || must_wait(view, job)) || outranks_own_run(view, own, job)) {
      return std::nullopt;
    }
    return refusal{.rule = "promises are scarce, and GPU-hours used exceed those owed",
                   .needed = to_gpu_hours(used),
                   .limit = to_gpu_hours(owed),
                   .covers = scope::shape,
                   .why = cause::over_share,
                   .account = job.account,
                   .may_borrow = borrows};
  }

 private:
  friend struct detail::shortcuts<ration>;

  [[nodiscard]] bool is_busy(const facts& view) const {
    return view.gpus_in(run_state::safe) >= when_protected * view.healthy_gpus();
  }

  /// Until when the account is sure to stay ahead, if none of its jobs or runs changes.
  [[nodiscard]] static instant ahead_until(const facts& view, const state& own,
                                           const usage_ledger& books, account_id account);

  [[nodiscard]] static bool is_rationed(const job_record& job) {
    return !job.is_short() && !job.has_claim() && !job.promoted;
  }

  /// Whether this is a short job's request for a long extension, while a job that it overtook
  /// waits. Otherwise any job could jump its account's queue in two steps.
  [[nodiscard]] static bool outgrows_its_turn(const facts& view, const job_record& longer) {
    if (view[longer.handle].min_runtime > short_runtime || longer.min_runtime <= short_runtime)
      return false;
    bool overtook = false;
    view.each_first_of(longer.account, [&](const job_record& other) {
      overtook |= other.min_runtime > short_runtime && other.priority == longer.priority &&
                  other.sequence < longer.sequence;
    });
    return overtook;
  }

  [[nodiscard]] bool must_wait(const auto& view, const job_record& job) const {
    if (job.limit.protects() &&
        delays_wide_job(view, state_of<ration>(view), state_of<ledger>(view).books, job))
      return true;
    // A wider job gets its GPUs by a reservation, in its turn.
    if (job.size.gpus > view.cluster().largest_node()) return false;
    return (job.limit.protects() && lacks_room(view, job)) || would_overtake(view, job);
  }

  /// Whether the job would pass one of its account that is held back and no wider. It may for free
  /// GPUs that are no use to that one. Otherwise "not resumable" would jump the account's queue.
  [[nodiscard]] bool would_overtake(const auto& view, const job_record& job) const {
    bool passes = false;
    view.each_first_of(job.account, [&](const job_record& other) {
      if (passes || other.size.gpus > job.size.gpus || !view.goes_before(other, job)) return;
      if (!is_rationed(other) || !view.loan_for(other) || !lacks_loans(view, other)) return;
      block gpus;
      passes =
          (job.size.gpus > view.free_gpus() || view.place(view.open_gpus(), other.size, gpus)) &&
          !view.template refusal_besides<ration>(other);
    });
    return passes;
  }

  /// Whether the account holds funded GPUs, and has had more than it was owed.
  [[nodiscard]] static bool is_ahead(const facts& view, const state& own, const usage_ledger& books,
                                     account_id account) {
    return books.rate(account) != 0 &&
           books.used(account, view.now()) > own.owed.used(account, view.now());
  }

  [[nodiscard]] bool lacks_loans(const facts& view, const job_record& job) const;

  /// A job that would displace loans to get its GPUs must leave twice as many within reach.
  /// One that is much wider than that would idle more GPUs than short jobs need, so it may go.
  [[nodiscard]] bool lacks_room(const facts& view, const job_record& job) const {
    const double part = job.size.gpus <= view.free_gpus() ? within_reach : 2 * within_reach;
    const int wanted = static_cast<int>(part * view.healthy_gpus());
    return job.size.gpus <= 2 * wanted &&
           view.free_gpus() + view.unfunded_gpus() - job.size.gpus < wanted;
  }

  /// Whether the job would keep a whole node for long, while an account that is not ahead waits for
  /// several. That account's reservation can move to each node that clears early.
  [[nodiscard]] static bool delays_wide_job(const facts& view, const state& own,
                                            const usage_ledger& books, const job_record& job);
  static void ask(state& own, const facts& view, const share_table& table, const job_record& job,
                  int gpus);

  /// Priority must work inside an account however much that has had.
  [[nodiscard]] static bool outranks_own_run(const facts& view, const state& own,
                                             const job_record& job);
};

namespace detail {
template <>
struct shortcuts<ration> {
  static int holds_back_from(const ration& policy, const facts& view) {
    const double wanted = policy.on_loan * view.healthy_gpus();
    if (!policy.is_busy(view) || !(view.cluster().largest_node() <= wanted))
      return max_cluster_gpus;
    return static_cast<int>(std::floor(std::max(view.unfunded_gpus() - wanted, -1.0))) + 1;
  }

  static instant holds_back_until(const ration& /*policy*/, const auto& view,
                                  const job_record& job) {
    const ration::state& own = state_of<ration>(view);
    if (!ration::is_rationed(job) || !view.loan_for(job) ||
        ration::outranks_own_run(view, own, job))
      return {};
    return ration::ahead_until(view, own, state_of<ledger>(view).books, job.account);
  }
};
}  // namespace detail

#ifdef ALLOT_DEFINITIONS
ALLOT_COMMON instant ration::ahead_until(const facts& view, const state& own,
                                         const usage_ledger& books, account_id account) {
  const gpu_time lead = books.used(account, view.now()) - own.owed.used(account, view.now());
  if (books.rate(account) == 0 || lead <= 0) return {};
  const instant forgets = std::min(books.next_step(view.now()), own.owed.next_step(view.now()));
  const std::int64_t closing = own.owed.rate(account) - books.rate(account);
  return closing <= 0 ? forgets
                      : view.now() + std::min(forgets - view.now(), duration{lead / closing});
}

ALLOT_COMMON bool ration::lacks_loans(const facts& view, const job_record& job) const {
  const int borrowed = job.is_running() && !view[job.run].is_funded() ? job.size.gpus : 0;
  const double wanted = on_loan * view.healthy_gpus();
  return view.unfunded_gpus() - borrowed < wanted &&
         std::min(job.size.gpus, view.cluster().largest_node()) <= wanted;
}

ALLOT_COMMON bool ration::delays_wide_job(const facts& view, const state& own,
                                          const usage_ledger& books, const job_record& job) {
  if (job.min_runtime <= resumable_min_runtime ||
      job.size.gpus <= view.open_gpus().longest_partial_run()) {
    return false;
  }
  return std::ranges::any_of(view.claims(claim_kind::reservation), [&](claim_handle claim) {
    return view[claim].gpus.nodes() > 1 &&
           !is_ahead(view, own, books, view[view[claim].job].account);
  });
}

ALLOT_COMMON void ration::ask(state& own, const facts& view, const share_table& table,
                              const job_record& job, int gpus) {
  if (!job.is_funded()) return;
  const std::int64_t capacity = view.cluster().capacity();
  const std::int64_t asked = own.accounts[job.account].asked += gpus;
  const auto allowance =
      static_cast<std::int64_t>(table.of(job.account) * static_cast<double>(capacity));
  const std::int64_t mean_rate = capacity / view.cluster().gpus();
  own.owed.open(job.account, view.now(),
                std::min(asked * mean_rate, allowance) - own.owed.rate(job.account));
}

ALLOT_COMMON bool ration::outranks_own_run(const facts& view, const state& own,
                                           const job_record& job) {
  if (job.is_running() || job.priority <= own.accounts[job.account].lowest_priority) return false;
  return std::ranges::any_of(view.runs(run_state::exposed), [&](run_handle run) {
    return view[run].account == job.account && view[view[run].job].priority < job.priority;
  });
}
#endif

}  // namespace allot
