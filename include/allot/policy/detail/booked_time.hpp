#pragma once

#include <allot/engine/facts.hpp>
#include <allot/parts/usage_ledger.hpp>

namespace allot::detail {

/// Charges booked time once. A booking is charged whole, like a protected run. A run on its nodes
/// is charged as any other, and the booking's account and those above it get that part back. So
/// the accounts below still rank by what each has used.
class booked_time {
 public:
  booked_time(usage_ledger& books, const facts& view) : books_{books}, view_{view} {}

  /// A booking begins, or with a `sign` of -1 ends.
  void count(const booking_record& booking, int sign) const;

  /// A funded run comes or goes, with its promise if it `is_promised`.
  void count(const run_record& run, int sign, bool is_promised) const {
    for (const booking_record& booking : view_.bookings())
      give_back(booking, run, sign, is_promised);
  }

  /// The ledger has been charged for the run's past as if it had always been where it is, or with
  /// a `sign` of -1 has taken that back.
  void count_past(const run_record& run, int sign) const {
    for (const booking_record& booking : view_.bookings())
      amend(booking, -sign * booked_rate(booking, run), run.funded_at);
  }

  /// Whether the run's promise counts down in the ledger.
  [[nodiscard]] static bool is_promised(const job_record& job, const run_record& run) {
    return run.state == run_state::safe && job.promise() > duration::zero();
  }

 private:
  /// The part of a run's rate that the booking pays for.
  [[nodiscard]] std::int64_t booked_rate(const booking_record& booking,
                                         const run_record& run) const;
  void amend(const booking_record& booking, std::int64_t rate, instant from) const;
  void give_back(const booking_record& booking, const run_record& run, int sign,
                 bool is_promised) const;
  void charge(account_id leaf, std::int64_t rate, int sign,
              std::optional<instant> promised_until) const;

  usage_ledger& books_;
  const facts& view_;
};

#ifdef ALLOT_DEFINITIONS

ALLOT_RARE void booked_time::count(const booking_record& booking, int sign) const {
  if (!booking.account || !booking.begun) return;
  charge(*booking.account, view_.cluster().rate(booking.gpus), sign, booking.until);
  // Only a ledger that is new has missed any of it.
  if (sign > 0) amend(booking, view_.cluster().rate(booking.gpus), booking.from);
  view_.each_holder(booking.gpus, [&](const run_record& run) {
    give_back(booking, run, sign, is_promised(view_[run.job], run));
    if (sign > 0) amend(booking, -booked_rate(booking, run), run.funded_at);
  });
}

ALLOT_RARE std::int64_t booked_time::booked_rate(const booking_record& booking,
                                                 const run_record& run) const {
  if (!run.is_funded() || !is_open_to(booking, run.account, view_.accounts())) return 0;
  std::int64_t rate = 0;
  for (const slice& part : run.gpus) {
    if (booking.gpus.on(part.node) != 0) rate += view_.cluster().rate({part});
  }
  return rate;
}

ALLOT_RARE void booked_time::amend(const booking_record& booking, std::int64_t rate,
                                   instant from) const {
  from = std::max(from, booking.charged_from);
  if (rate == 0 || from >= view_.now()) return;
  view_.accounts().climb(booking.account.value_or(account_id::root), [&](account_id account) {
    books_.amend(account, view_.now(), static_cast<double>(rate), from, view_.now());
  });
}

ALLOT_RARE void booked_time::give_back(const booking_record& booking, const run_record& run,
                                       int sign, bool is_promised) const {
  const std::int64_t rate = booked_rate(booking, run);
  if (rate == 0) return;
  charge(booking.account.value_or(account_id::root), -rate, sign,
         is_promised ? std::optional{std::min(run.safe_until, booking.until)} : std::nullopt);
}

ALLOT_RARE void booked_time::charge(account_id leaf, std::int64_t rate, int sign,
                                    std::optional<instant> promised_until) const {
  const instant now = view_.now();
  view_.accounts().climb(leaf, [&](account_id account) {
    books_.open(account, now, sign * rate);
    // Ending a promise at the opposite rate begins one.
    if (promised_until) books_.end_promise(account, now, -sign * rate, *promised_until - now);
  });
}

#endif

}  // namespace allot::detail
