#pragma once

#include <allot/policy/ledger.hpp>
#include <allot/policy/lend.hpp>
#include <allot/policy/shares.hpp>

namespace allot {

/// Keeps part of a busy cluster on loan, so that short jobs and accounts that are behind always
/// find GPUs that can be cleared at once.
///
/// An account is owed its share while it asks for it. Once it has had more than that in the window,
/// its long resumable jobs borrow instead of being promised GPUs, until enough is on loan.
struct ration {
  using roles = allot::roles<role::setup, role::gate,
                             role::observer<event::submitted, event::ended, event::used>>;
  using needs = allot::needs<shares, ledger, lend>;

  /// Nothing is held back until this part of the healthy GPUs is protected.
  double when_protected = 0.4;
  /// Nor while this part runs unfunded. Where that is less than a node, nor is a job that is wider.
  double on_loan = 0.125;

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

  [[gnu::cold]] static void set_up(auto& cycle) {
    const duration window = std::max(policy_of<ledger>(cycle).window, duration{1});
    if (state& own = state_of<ration>(cycle); own.accounts.size() == 0)
      own.owed = usage_ledger{window};
  }

  static void observe(const event::submitted& what, state& own, const auto& view) {
    double& lowest = own.accounts.ensure(what.job.account).lowest_priority;
    lowest = std::min(lowest, what.job.priority);
    ask(own, view, what.job, what.job.size.gpus);
  }

  static void observe(const event::ended& what, state& own, const auto& view) {
    ask(own, view, what.job, -what.job.size.gpus);
  }

  /// What was asked for at the time is not known, so such use counts as owed.
  static void observe(const event::used& what, state& own, const auto& view) {
    own.accounts.ensure(what.account);
    own.owed.amend(what.account, view.now(), what.rate, what.from, what.until);
  }

  [[nodiscard]] std::optional<refusal> refuse(const auto& view, const job_record& job) const {
    if (job.is_short() || job.has_claim() || job.promoted || !view.loan_for(job))
      return std::nullopt;
    const int borrowed = job.is_running() && !view[job.run].is_funded() ? job.size.gpus : 0;
    const double wanted = on_loan * view.healthy_gpus();
    if (view.gpus_in(run_state::safe) < when_protected * view.healthy_gpus() ||
        view.unfunded_gpus() - borrowed >= wanted ||
        std::min(job.size.gpus, view.cluster().largest_node()) > wanted) {
      return std::nullopt;
    }
    const state& own = state_of<ration>(view);
    const usage_ledger& books = state_of<ledger>(view).books;
    if (books.rate(job.account) == 0) return std::nullopt;
    const gpu_time used = books.used(job.account, view.now());
    const gpu_time owed = own.owed.used(job.account, view.now());
    if (used <= owed || outranks_own_run(view, own, job)) return std::nullopt;
    return refusal{.rule = "promises are scarce, and GPU-hours used exceed those owed",
                   .needed = to_gpu_hours(used),
                   .limit = to_gpu_hours(owed),
                   .covers = scope::shape,
                   .why = cause::over_share,
                   .account = job.account,
                   .may_borrow = true};
  }

 private:
  static void ask(state& own, const auto& view, const job_record& job, int gpus) {
    if (!job.is_funded()) return;
    const std::int64_t capacity = view.cluster().capacity();
    const std::int64_t asked = own.accounts[job.account].asked += gpus;
    const auto allowance = static_cast<std::int64_t>(state_of<shares>(view).of(job.account) *
                                                     static_cast<double>(capacity));
    const std::int64_t mean_rate = capacity / view.cluster().gpus();
    own.owed.open(job.account, view.now(),
                  std::min(asked * mean_rate, allowance) - own.owed.rate(job.account));
  }

  /// Priority must work inside an account however much that has had.
  [[nodiscard]] static bool outranks_own_run(const auto& view, const state& own,
                                             const job_record& job) {
    if (job.is_running() || job.priority <= own.accounts[job.account].lowest_priority) return false;
    const auto runs = view.runs(run_state::exposed);
    return std::any_of(runs.begin(), runs.end(), [&](run_handle run) {
      return view[run].account == job.account && view[view[run].job].priority < job.priority;
    });
  }
};

}  // namespace allot
