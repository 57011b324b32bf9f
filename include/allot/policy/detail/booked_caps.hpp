#pragma once

#include <allot/core/booking.hpp>
#include <allot/parts/share_table.hpp>
#include <allot/policy/ledger.hpp>

namespace allot::detail {

/// Far less than a millisecond of one GPU.
inline constexpr double cap_rounding = 1e-9;

/// What bookings mean for caps: the room that they need, and the time that they have paid for.
struct booked_caps {
  const facts& view;
  const share_table& shares;
  const usage_ledger& books;

  /// Refuses a booking that any window of a cap above it would have no room for.
  [[nodiscard]] status admit(const booking& wanted) const;

  /// What bookings add to the account's standing, in the fullest window that holds what is used up
  /// to `time`. It is negative if the ledger holds more of a long one than a window does.
  [[nodiscard]] double ahead(account_id account, instant time) const;

  /// Whether a booking at or below the account pays for all of the run now.
  [[nodiscard]] bool is_prepaid(const run_record& run, account_id account) const;

  [[nodiscard]] bool pays_for(const booking_record& booking, const run_record& run,
                              account_id account) const {
    return surrounds(booking, run, view.accounts()) &&
           view.accounts().within(booking.account.value_or(account_id::root), account);
  }

  /// Of what a run of this `length` needs, the part that no booking at or below the account pays.
  [[nodiscard]] double unpaid(const job_record& job, duration length, double needed,
                              account_id account) const;

 private:
  /// The most that is used, promised or booked at or below `path` in the window from `from` on.
  [[nodiscard]] double committed(std::string_view path, instant from) const;
};

#ifdef ALLOT_DEFINITIONS

ALLOT_COMMON double booked_caps::ahead(account_id account, instant time) const {
  const duration window = books.window();
  const auto is_own = [&](const booking_record& next) {
    return next.account && view.accounts().within(*next.account, account);
  };
  gpu_time most = 0;
  gpu_time excess = 0;
  for (const booking_record& last : view.bookings()) {
    if (!is_own(last) || last.from >= time + window) continue;
    if (last.begun) {
      const duration counted = last.until - std::max(last.charged_from, view.now() - window);
      excess += view.cluster().rate(last.gpus) * std::max(counted - window, duration{}).count();
      continue;
    }
    gpu_time more = 0;
    for (const booking_record& next : view.bookings()) {
      if (next.begun || !is_own(next) || next.from > last.from || next.until <= last.from - window)
        continue;
      more += view.cluster().rate(next.gpus) * std::min(next.until - next.from, window).count();
    }
    books.each_step(account, view.now(), [&](instant /*from*/, instant until, gpu_time used) {
      if (until <= last.from - window) more -= used;
    });
    most = std::max(most, more);
  }
  return to_gpu_hours(most - excess);
}

ALLOT_COMMON double booked_caps::unpaid(const job_record& job, duration length, double needed,
                                        account_id account) const {
  const booking_record* booking = view.booking_for(job);
  if (booking == nullptr ||
      !view.accounts().within(booking->account.value_or(account_id::root), account))
    return needed;
  instant from = view.booked_start(job);
  instant until = from + length;
  if (view.is_extension(job)) {
    until = view[job.run].funded_at + length;
    from = std::min(std::max(from, view[job.run].safe_until), until);
  }
  const double paid = to_hours(std::clamp(booking->until, from, until) - from);
  const double whole = to_hours(until - from + job.limit.surcharge(job.promise()));
  return whole > paid ? needed * (1 - paid / whole) : 0;
}

ALLOT_COMMON bool booked_caps::is_prepaid(const run_record& run, account_id account) const {
  return std::ranges::any_of(view.bookings(), [&](const booking_record& booking) {
    return pays_for(booking, run, account);
  });
}

ALLOT_RARE double booked_caps::committed(std::string_view path, instant from) const {
  const std::optional<account_id> account = view.accounts().find(path);
  if (!account) return 0;
  const auto inside = [&](std::int64_t rate, instant first, instant last) {
    const duration length =
        std::min(last, from + books.window()) - std::max({first, from, view.now()});
    return rate * std::max(length, duration{}).count();
  };
  const auto is_below = [&](account_id other) { return view.accounts().within(other, *account); };
  gpu_time total = 0;
  books.each_step(*account, view.now(), [&](instant /*first*/, instant last, gpu_time used) {
    total += last > from ? used : 0;
  });
  view.each_run([&](const run_record& run) {
    if (!run.is_funded() || run.is_replica() || run.state != run_state::safe ||
        !is_below(run.account) || is_prepaid(run, *account))
      return;
    total += inside(run.rate, run.funded_at,
                    run.safe_until == never ? view.presumed_end(run) : run.safe_until);
  });
  for (const claim_kind kind : {claim_kind::reservation, claim_kind::hand_over}) {
    for (const claim_handle handle : view.claims(kind)) {
      const claim_record& claim = view[handle];
      if (is_below(view[claim.job].account) && claim.until > from)
        total += ledger::promise(view, claim);
    }
  }
  for (const booking_record& next : view.bookings()) {
    if (next.account && is_below(*next.account))
      total += inside(view.cluster().rate(next.gpus), next.from, next.until);
  }
  return to_gpu_hours(total);
}

ALLOT_RARE status booked_caps::admit(const booking& wanted) const {
  block gpus;
  for (const node_id node : wanted.nodes) gpus.add({node, view.cluster().layout_of(node).gpus});
  const instant until = wanted.at + wanted.length;
  // The fullest window begins as some booking does, or ends as one does.
  std::vector<instant> windows{wanted.at, until - books.window()};
  for (const booking_record& other : view.bookings())
    windows.insert(windows.end(), {other.from, other.until - books.window()});
  for (std::string_view path = wanted.account; !path.empty();
       path = account_tree::parent_path(path)) {
    const budget* line = shares.line_for(path, view.accounts());
    if (line == nullptr || !line->cap_gpu_hours) continue;
    for (const instant from : windows) {
      const duration length = std::min(until, from + books.window()) - std::max(wanted.at, from);
      if (length <= duration::zero()) continue;
      const double asked = to_gpu_hours(view.cluster().rate(gpus) * length.count());
      const double others = committed(path, from);
      if (asked + others <= *line->cap_gpu_hours + cap_rounding) continue;
      return {error_code::refused,
              join({"the booking needs ", number(asked), " GPU-hours in one window, beside ",
                    number(others), " that are used, promised or booked, and the cap of ",
                    quote(path), " is ", number(*line->cap_gpu_hours)})};
    }
  }
  return {};
}

#endif

}  // namespace allot::detail
