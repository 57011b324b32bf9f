#pragma once

#include <allot/parts/share_table.hpp>
#include <allot/policy/detail/booked_caps.hpp>
#include <allot/policy/detail/price_list.hpp>
#include <allot/policy/ledger.hpp>

namespace allot::detail {

struct caps_state {
  /// The job that only a cap keeps waiting, and the least that it pays for a GPU.
  struct first_job {
    job_id id = 0;
    std::int64_t rate = 0;
  };

  /// Parents come before their children.
  buffer<account_id> capped{};
  price_list prices{};
  /// For each capped account, as this decision began.
  table<account_id, std::optional<first_job>> first_in_line{};
  /// The GPU-hours that no grant may take from runs that the cap would kill.
  table<account_id, double> spared{};
  gpu_pool healthy{};
  /// Whether a run needs room for all of its limit or estimate.
  bool whole_runs = false;

  void reset(const cluster& machines);
};

/// The sums behind `caps`: what an account has left, and whether a job fits in that.
struct cap_books {
  const facts& view;
  const caps_state& own;
  const share_table& shares;
  const usage_ledger& books;
  /// Whether to count the room that this decision keeps for other jobs and runs.
  bool keeps_room = true;

  [[nodiscard]] static double gpu_hours(std::int64_t rate, const footprint& size, duration length) {
    return static_cast<double>(rate * size.gpus) / cost_scale * to_hours(length);
  }

  /// The time that a start needs room for.
  [[nodiscard]] duration length_of(const job_record& job) const {
    if (own.whole_runs) return std::max(job.limit.length, job.expected);
    return job.promise() > duration::zero() ? job.promise() : job.min_runtime;
  }

  /// What that costs on GPUs of this rate.
  [[nodiscard]] double gpu_hours(std::int64_t rate, const job_record& job) const {
    return gpu_hours(rate, job.size, length_of(job) + job.limit.surcharge(job.promise()));
  }

  /// The part of the sums that bookings add.
  [[nodiscard]] booked_caps booked() const { return {view, shares, books}; }

  /// What an extension to the terms of `longer` adds to the account's standing.
  [[nodiscard]] double extension_gpu_hours(const job_record& longer) const;

  [[nodiscard]] bool fits(account_id account, double hours) const {
    return hours <= shares.cap(account).value_or(0) + cap_rounding;
  }

  /// Refuses a job whose start alone would be above a cap.
  [[nodiscard]] status admit(const application& job, std::int64_t rate) const;

  /// Used and promised GPU-hours. One transaction may promise time to several jobs, as compaction
  /// does.
  [[nodiscard]] double standing(account_id account) const;

  /// When unprotected runs will have used what the account has left.
  [[nodiscard]] instant reaches_cap_at(account_id account) const;

  /// Of the caps below `top`, the one that will let the job go on last, if any is in the way.
  [[nodiscard]] std::optional<refusal> over_cap(const job_record& job, double needed,
                                                account_id top = account_id::root) const;

  /// What the cap of `account` leaves to the job, and so at most to those behind it, in hours of
  /// the cheapest GPU. Empty if that is no cap above the job, or if bookings could pay for some.
  [[nodiscard]] std::optional<allowance> allowance_after(const job_record& job,
                                                         account_id account) const;

  /// Whether the caps have room for the job at the cost of this node.
  [[nodiscard]] bool affords(const job_record& job, node_id node) const;

  /// A grant that filled the cap would kill these runs at once, so each keeps `max_min_runtime`.
  void spare_fragile_runs(table<account_id, double>& spared) const;

 private:
  /// What the account's runs and hand-overs have yet to use, less what the ledger holds for that.
  [[nodiscard]] gpu_time unbooked(account_id account) const;

  [[nodiscard]] static gpu_time amount(double hours) {
    return std::llround(std::min(hours, 1e9) * static_cast<double>(gpu_hour));
  }

  /// Without this, small jobs would take each hour as the window gave it back, and a large one
  /// would never find room. What is spared for fragile runs is kept from every job.
  [[nodiscard]] double kept_from(const job_record& job, account_id capped) const {
    if (!keeps_room) return 0;
    const std::optional<caps_state::first_job>& kept = own.first_in_line[capped];
    const job_record* first = kept ? view.find(kept->id) : nullptr;
    if (!kept || first == nullptr || first->is_running() || first->has_claim() ||
        !view.goes_before(*first, job))
      return own.spared[capped];
    return own.spared[capped] + gpu_hours(kept->rate, *first);
  }
};

#ifdef ALLOT_DEFINITIONS
ALLOT_COMMON status cap_books::admit(const application& job, std::int64_t rate) const {
  const bool whole =
      own.whole_runs && job.estimate.has_value() && job.min_runtime > duration::zero();
  const double needed = gpu_hours(rate, job.size,
                                  whole ? std::max(job.limit.length, *job.estimate)
                                        : job.min_runtime + job.limit.surcharge(job.min_runtime));
  const bool by_limit = whole && job.limit.length >= *job.estimate;
  const std::string_view term = by_limit ? "time_limit" : "estimate";
  for (std::string_view path = job.account; !path.empty(); path = account_tree::parent_path(path)) {
    const budget* line = shares.line_for(path, view.accounts());
    if (line == nullptr || !line->cap_gpu_hours || needed <= *line->cap_gpu_hours + cap_rounding)
      continue;
    return {error_code::refused,
            join({"its ", whole ? term : "minimum runtime", " needs ", number(needed),
                  " GPU-hours, and the cap of ", quote(path), " is ", number(*line->cap_gpu_hours),
                  "; lower ", whole ? term : "min_runtime"})};
  }
  return {};
}

ALLOT_COMMON double cap_books::standing(account_id account) const {
  gpu_time total = books.standing(account, view.now());
  view.each_proposed_claim([&](const claim_record& claim) {
    if (view.accounts().within(view[claim.job].account, account))
      total += ledger::promise(view, claim);
  });
  return to_gpu_hours(total + (own.whole_runs ? unbooked(account) : 0));
}

ALLOT_COMMON gpu_time cap_books::unbooked(account_id account) const {
  gpu_time total = 0;
  const auto add = [&](std::int64_t rate, duration left) {
    total += rate * std::clamp(left, duration{}, books.window()).count();
  };
  for (const run_handle handle : view.runs(run_state::safe)) {
    const run_record& run = view[handle];
    if (!view.accounts().within(run.account, account) || !run.is_funded() || run.is_replica())
      continue;
    instant paid_until = view.now();
    for (const booking_record& booking : view.bookings()) {
      if (booked().pays_for(booking, run, account)) paid_until = booking.until;
    }
    const job_record& job = view[run.job];
    const instant due = run.funded_at + length_of(job);
    add(run.rate, (due >= view.now() ? due : view.presumed_end(run)) - paid_until);
    total -= ledger::deposit(job, run);
  }
  for (const claim_handle handle : view.claims(claim_kind::hand_over)) {
    const claim_record& claim = view[handle];
    if (claim.funded && view.accounts().within(view[claim.job].account, account))
      add(view.cluster().rate(claim.gpus), length_of(view[claim.job]));
  }
  return total;
}

ALLOT_COMMON instant cap_books::reaches_cap_at(account_id account) const {
  const std::int64_t rate = books.unprotected_rate(account);
  if (rate <= 0) return never;
  const double room = shares.cap(account).value_or(0) - booked().ahead(account, view.now());
  instant reached =
      view.now() + duration{(amount(room) - books.standing(account, view.now())) / rate};
  // A booking takes its room from the moment that it comes within a window.
  for (const booking_record& booking : view.bookings()) {
    const instant counts = booking.from - books.window() + duration{1};
    if (counts > view.now()) reached = std::min(reached, counts);
  }
  return reached;
}

ALLOT_COMMON std::optional<refusal> cap_books::over_cap(const job_record& job, double needed,
                                                        account_id top) const {
  std::optional<refusal> worst;
  for (account_id account = job.account; account != top;
       account = view.accounts().parent(account)) {
    const std::optional<double>& cap = shares.cap(account);
    if (!cap) continue;
    const duration length = length_of(job);
    const double owed = booked().unpaid(job, length, needed, account);
    if (owed == 0 && needed > 0) continue;
    const instant starts =
        job.has_claim() ? std::max(view[job.claim].from, view.now()) : view.now();
    const double alone = standing(account) + booked().ahead(account, starts + length) + owed;
    const double total = alone + kept_from(job, account);
    if (fits(account, total)) continue;
    const instant retry_at = books.forgets_at(account, view.now(), amount(total - *cap));
    if (worst && worst->retry_at >= retry_at) continue;
    worst =
        refusal{.rule = total > alone ? "the cap on GPU-hours, with room kept for an earlier job,"
                                      : "the cap on GPU-hours",
                .needed = total,
                .limit = *cap,
                .retry_at = retry_at,
                .covers = own.whole_runs ? scope::job : scope::shape,
                .why = cause::cap,
                .account = account};
  }
  return worst;
}

ALLOT_RARE double cap_books::extension_gpu_hours(const job_record& longer) const {
  const job_record& job = view[longer.handle];
  const run_record& run = view[job.run];
  const auto ends = [&](const job_record& of) {
    return std::max(view.now(), run.funded_at + length_of(of));
  };
  const duration more = ends(longer) - ends(job) + longer.limit.surcharge(longer.promise()) -
                        job.limit.surcharge(job.promise());
  return to_gpu_hours(run.rate * more.count());
}

ALLOT_COMMON std::optional<allowance> cap_books::allowance_after(const job_record& job,
                                                                 account_id account) const {
  if (own.whole_runs || !view.bookings().empty() || !view.accounts().within(job.account, account) ||
      !shares.cap(account))
    return std::nullopt;
  const double left =
      *shares.cap(account) + cap_rounding - standing(account) - kept_from(job, account);
  return allowance{account, left * cost_scale / static_cast<double>(own.prices.cheapest()),
                   books.next_step(view.now())};
}

ALLOT_COMMON bool cap_books::affords(const job_record& job, node_id node) const {
  if (job.has_claim() && view[job.claim].gpus.on(node) != 0) return true;
  const double needed = gpu_hours(view.cluster().layout_of(node).rate, job);
  const gpu_time promised = job.has_claim() ? ledger::promise(view, view[job.claim]) : 0;
  return !over_cap(job, needed - to_gpu_hours(promised));
}

ALLOT_COMMON void cap_books::spare_fragile_runs(table<account_id, double>& spared) const {
  const auto is_spending = [&](account_id account) { return books.unprotected_rate(account) != 0; };
  if (std::ranges::none_of(own.capped, is_spending)) return;
  for (const run_handle handle : view.runs(run_state::exposed)) {
    const run_record& run = view[handle];
    const job_record& job = view[run.job];
    if (!run.is_funded() || !job.can_be_killed()) continue;
    view.accounts().climb(run.account, [&](account_id account) {
      if (shares.cap(account)) spared[account] += to_gpu_hours(run.rate * job.limit.plain.count());
    });
  }
}

ALLOT_RARE void caps_state::reset(const cluster& machines) {
  *this = {.prices = price_list{machines}};
}
#endif

}  // namespace allot::detail
