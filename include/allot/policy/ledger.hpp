#pragma once

#include <allot/parts/usage_ledger.hpp>
#include <allot/policy.hpp>
#include <allot/policy/detail/booked_time.hpp>
#include <allot/policy/detail/past_usage.hpp>

namespace allot {

/// Counts each account's funded GPU time over a sliding window, and the time promised to it.
/// Every account includes those below it.
struct ledger {
  using roles =
      allot::roles<role::setup,
                   role::observer<event::funded, event::protection_ended, event::released,
                                  event::moved, event::used, event::claimed, event::unclaimed,
                                  event::extended, event::booking_began, event::booking_ended>>;

  duration window = std::chrono::hours{7 * 24};

  struct state {
    usage_ledger books{};
    bool opened = false;

    void persist(auto& archive) { archive(books); }
  };
  static constexpr snapshot_section section{"allot.ledger"};

  /// Used plus promised.
  [[nodiscard]] static gpu_time standing(const auto& view, account_id account) {
    return state_of<ledger>(view).books.standing(account, view.now());
  }

  /// What a claim adds to its account's promised time.
  [[nodiscard]] static gpu_time promise(const facts& view, const claim_record& claim) {
    return claim.funded ? view.cluster().rate(claim.gpus) * view[claim.job].charge().count() : 0;
  }

  /// A run that is never interrupted has no end of protection to count down to. Its minimum runtime
  /// stands as promised until it ends, so that a burst of them still moves ranks.
  [[nodiscard]] static gpu_time deposit(const job_record& job, const run_record& run) {
    if (job.is_service() || job.protection.minimum != forever) return 0;
    return run.rate * std::min(job.min_runtime, longest_min_runtime).count();
  }

  /// The use of the runs that have ended, to the window's step, as `seed_usage` takes it back.
  [[nodiscard]] static std::vector<past_use> past_usage(const auto& view) {
    return detail::past_usage(view, state_of<ledger>(view).books);
  }

  void set_up(auto& cycle) const { open(state_of<ledger>(cycle), cycle.cluster()); }

  static void observe(const event::funded& what, state& own, const facts& view);
  static void observe(const event::protection_ended& what, state& own, const facts& view);
  static void observe(const event::released& what, state& own, const facts& view);
  static void observe(const event::moved& what, state& own, const facts& view);
  static void observe(const event::used& what, state& own, const facts& view);
  static void observe(const event::extended& what, state& own, const facts& view);

  static void observe(const event::booking_began& what, state& own, const facts& view) {
    detail::booked_time{own.books, view}.count(what.booking, 1);
  }

  static void observe(const event::booking_ended& what, state& own, const facts& view) {
    detail::booked_time{own.books, view}.count(what.booking, -1);
  }

  static void observe(const event::claimed& what, state& own, const facts& view) {
    earmark(own, view, what.job.account, promise(view, what.claim));
  }

  static void observe(const event::unclaimed& what, state& own, const facts& view) {
    earmark(own, view, what.job.account, -promise(view, what.claim));
  }

 private:
  void open(state& own, const cluster& machines) const;

  [[nodiscard]] static duration promise_left(const job_record& job, const run_record& run,
                                             instant now) {
    return detail::booked_time::is_promised(job, run) ? run.safe_until - now : duration::zero();
  }

  /// What `time_limit_cost` adds to a whole promise. It stands as promised until the protection
  /// ends, and is then charged for the time that the run had.
  [[nodiscard]] static gpu_time surcharge(const job_record& job, const run_record& run) {
    return run.rate * job.limit.surcharge(job.promise()).count();
  }

  static void charge_extra(state& own, const facts& view, const job_record& job,
                           const run_record& run, int sign = 1);

  /// Gives a booking's account back what a run on its nodes is charged, or with -1 stops that.
  static void offset(state& own, const facts& view, const job_record& job, const run_record& run,
                     int sign) {
    if (view.bookings().empty()) return;
    const detail::booked_time booked{own.books, view};
    booked.count(run, sign, detail::booked_time::is_promised(job, run));
    booked.count_past(run, sign);
  }

  static void earmark(state& own, const facts& view, account_id leaf, gpu_time amount) {
    if (amount == 0) return;
    view.accounts().climb(leaf, [&](account_id account) { own.books.earmark(account, amount); });
  }
};

#ifdef ALLOT_DEFINITIONS
ALLOT_COMMON void ledger::observe(const event::funded& what, state& own, const facts& view) {
  view.accounts().climb(what.run.account, [&](account_id account) {
    own.books.open(account, view.now(), what.run.rate,
                   promise_left(what.job, what.run, view.now()));
    own.books.earmark(account, deposit(what.job, what.run));
  });
  offset(own, view, what.job, what.run, 1);
  if (what.run.state == run_state::safe) {
    earmark(own, view, what.run.account, surcharge(what.job, what.run));
  } else {
    charge_extra(own, view, what.job, what.run);
  }
}

ALLOT_COMMON void ledger::observe(const event::protection_ended& what, state& own,
                                  const facts& view) {
  if (what.job.promise() == duration::zero()) return;
  view.accounts().climb(what.run.account, [&](account_id account) {
    own.books.end_promise(account, view.now(), what.run.rate, what.run.safe_until - view.now());
  });
  const detail::booked_time booked{own.books, view};
  booked.count(what.run, -1, true);
  booked.count(what.run, 1, false);
  earmark(own, view, what.run.account, -surcharge(what.job, what.run));
  charge_extra(own, view, what.job, what.run);
}

ALLOT_COMMON void ledger::observe(const event::released& what, state& own, const facts& view) {
  if (!what.run.is_funded()) return;
  const detail::booked_time booked{own.books, view};
  booked.count(what.run, -1, false);
  if (what.result == outcome::never_started) booked.count_past(what.run, -1);
  view.accounts().climb(what.run.account, [&](account_id account) {
    own.books.close(account, view.now(), what.run.rate);
    own.books.earmark(account, -deposit(what.job, what.run));
    if (what.result == outcome::never_started) {
      own.books.amend(account, view.now(), static_cast<double>(-what.run.rate), what.run.funded_at,
                      view.now());
    }
  });
}

ALLOT_COMMON void ledger::observe(const event::moved& what, state& own, const facts& view) {
  if (!what.run.is_funded()) return;
  view.accounts().climb(what.run.account, [&](account_id account) {
    own.books.open(account, view.now(), what.run.rate - what.before.rate,
                   promise_left(what.job, what.run, view.now()));
    own.books.earmark(account, deposit(what.job, what.run) - deposit(what.job, what.before));
  });
  offset(own, view, what.job, what.before, -1);
  offset(own, view, what.job, what.run, 1);
  if (what.run.state != run_state::safe) return;
  earmark(own, view, what.run.account,
          surcharge(what.job, what.run) - surcharge(what.job, what.before));
}

ALLOT_RARE void ledger::observe(const event::extended& what, state& own, const facts& view) {
  const job_record& job = what.job_before;
  const run_record& run = what.run_before;
  // The run is taken off the books as it was, and funded as it is. What it has used stays.
  offset(own, view, job, run, -1);
  view.accounts().climb(run.account, [&](account_id account) {
    if (detail::booked_time::is_promised(job, run))
      own.books.end_promise(account, view.now(), run.rate, run.safe_until - view.now());
    own.books.close(account, view.now(), run.rate);
    own.books.earmark(account, -deposit(job, run));
  });
  if (run.state == run_state::safe) {
    earmark(own, view, run.account, -surcharge(job, run));
  } else {
    charge_extra(own, view, job, run, -1);
  }
  observe(event::funded{what.job, what.run}, own, view);
}

ALLOT_COMMON void ledger::observe(const event::used& what, state& own, const facts& view) {
  view.accounts().climb(what.account, [&](account_id account) {
    own.books.amend(account, view.now(), what.rate, what.from, what.until);
  });
}

ALLOT_RARE void ledger::open(state& own, const cluster& machines) const {
  const duration longest =
      std::min(duration{(std::int64_t{1} << 61) / machines.capacity()}, max_time);
  if (window < std::chrono::seconds{1} || window > longest) {
    detail::reject("fair_share.window", {"the window must be from 1s to ", to_string(longest)});
  }
  if (!std::exchange(own.opened, true)) own.books = usage_ledger{window};
  if (own.books.window() != window) {
    detail::reject("fair_share.window", {"the window cannot change while a scheduler runs"});
  }
}

ALLOT_COMMON void ledger::charge_extra(state& own, const facts& view, const job_record& job,
                                       const run_record& run, int sign) {
  if (surcharge(job, run) == 0) return;
  view.accounts().climb(run.account, [&](account_id account) {
    own.books.amend(account, view.now(),
                    static_cast<double>(sign * run.rate) * (job.limit.cost - 1),
                    run.funded_at + job.limit.plain, std::min(view.now(), run.safe_until));
  });
}
#endif

}  // namespace allot
