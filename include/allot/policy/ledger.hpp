#pragma once

#include <allot/parts/usage_ledger.hpp>
#include <allot/policy.hpp>
#include <allot/policy/detail/past_usage.hpp>

namespace allot {

/// Counts each account's funded GPU time over a sliding window, and the time promised to it.
/// Every account includes those below it.
struct ledger {
  using roles =
      allot::roles<role::setup,
                   role::observer<event::funded, event::protection_ended, event::released,
                                  event::moved, event::used, event::claimed, event::unclaimed>>;

  duration window = std::chrono::hours{7 * 24};

  struct state {
    usage_ledger books{};
    bool opened = false;

    void persist(auto& archive) { archive(books); }
  };
  static constexpr snapshot_section section{"allot.ledger"};

  /// Used plus promised.
  [[nodiscard]] static gpu_time standing(const auto& view, account_id account) {
    const usage_ledger& books = state_of<ledger>(view).books;
    return books.used(account, view.now()) + books.promised(account, view.now());
  }

  /// What a claim adds to its account's promised time.
  [[nodiscard]] static gpu_time promise(const auto& view, const claim_record& claim) {
    return claim.funded ? view.cluster().rate(claim.gpus) * view[claim.job].promise().count() : 0;
  }

  /// The use of the runs that have ended, to the window's step, as `seed_usage` takes it back.
  [[nodiscard]] static std::vector<past_use> past_usage(const auto& view) {
    return detail::past_usage(view, state_of<ledger>(view).books);
  }

  [[gnu::cold]] void set_up(auto& cycle) const {
    const std::int64_t longest = (std::int64_t{1} << 61) / cycle.cluster().capacity();
    if (window < std::chrono::seconds{1} || window > std::min(duration{longest}, max_time)) {
      detail::reject("fair_share.window", {"the window must be from 1s to ",
                                           to_string(std::min(duration{longest}, max_time))});
    }
    state& own = state_of<ledger>(cycle);
    if (!std::exchange(own.opened, true)) own.books = usage_ledger{window};
    if (own.books.window() != window) {
      detail::reject("fair_share.window", {"the window cannot change while a scheduler runs"});
    }
  }

  static void observe(const event::funded& what, state& own, const auto& view) {
    view.accounts().climb(what.run.account, [&](account_id account) {
      own.books.open(account, view.now(), what.run.rate,
                     promise_left(what.job, what.run, view.now()));
      own.books.earmark(account, deposit(what.job, what.run));
    });
  }

  static void observe(const event::protection_ended& what, state& own, const auto& view) {
    if (what.job.promise() == duration::zero()) return;
    view.accounts().climb(what.run.account, [&](account_id account) {
      own.books.end_promise(account, view.now(), what.run.rate, what.run.safe_until - view.now());
    });
  }

  static void observe(const event::released& what, state& own, const auto& view) {
    if (!what.run.is_funded()) return;
    view.accounts().climb(what.run.account, [&](account_id account) {
      own.books.close(account, view.now(), what.run.rate);
      own.books.earmark(account, -deposit(what.job, what.run));
      if (what.result == outcome::never_started) {
        own.books.amend(account, view.now(), static_cast<double>(-what.run.rate),
                        what.run.funded_at, view.now());
      }
    });
  }

  static void observe(const event::moved& what, state& own, const auto& view) {
    if (!what.run.is_funded()) return;
    view.accounts().climb(what.run.account, [&](account_id account) {
      own.books.open(account, view.now(), what.run.rate - what.before.rate,
                     promise_left(what.job, what.run, view.now()));
      own.books.earmark(account, deposit(what.job, what.run) - deposit(what.job, what.before));
    });
  }

  static void observe(const event::used& what, state& own, const auto& view) {
    view.accounts().climb(what.account, [&](account_id account) {
      own.books.amend(account, view.now(), what.rate, what.from, what.until);
    });
  }

  static void observe(const event::claimed& what, state& own, const auto& view) {
    earmark(own, view, what.job.account, promise(view, what.claim));
  }

  static void observe(const event::unclaimed& what, state& own, const auto& view) {
    earmark(own, view, what.job.account, -promise(view, what.claim));
  }

 private:
  [[nodiscard]] static duration promise_left(const job_record& job, const run_record& run,
                                             instant now) {
    const bool counts_down = run.state == run_state::safe && job.promise() > duration::zero();
    return counts_down ? run.safe_until - now : duration::zero();
  }

  /// A run that is never interrupted has no end of protection to count down to. Its minimum runtime
  /// stands as promised until it ends, so that a burst of them still moves ranks.
  [[nodiscard]] static gpu_time deposit(const job_record& job, const run_record& run) {
    if (job.is_service() || job.protection.minimum != forever) return 0;
    return run.rate * std::min(job.min_runtime, longest_min_runtime).count();
  }

  static void earmark(state& own, const auto& view, account_id leaf, gpu_time amount) {
    view.accounts().climb(leaf, [&](account_id account) { own.books.earmark(account, amount); });
  }
};

}  // namespace allot
