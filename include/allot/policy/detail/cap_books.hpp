#pragma once

#include <allot/parts/share_table.hpp>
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

  void reset(const cluster& machines);
};

/// The sums behind `caps`: what an account has left, and whether a job fits in that.
struct cap_books {
  /// Far less than a millisecond of one GPU.
  static constexpr double rounding = 1e-9;

  const facts& view;
  const caps_state& own;
  const share_table& shares;
  const usage_ledger& books;

  [[nodiscard]] static double gpu_hours(std::int64_t rate, const footprint& size, duration length) {
    return static_cast<double>(rate * size.gpus) / cost_scale * to_hours(length);
  }

  /// What the job's promise costs on GPUs of this rate.
  [[nodiscard]] static double gpu_hours(std::int64_t rate, const job_record& job) {
    return gpu_hours(rate, job.size,
                     job.promise() > duration::zero() ? job.charge() : job.min_runtime);
  }

  /// Whether this is a funded run that asks for longer protection, on the terms of `job`.
  [[nodiscard]] bool is_extension(const job_record& job) const {
    return job.is_running() && job.span() > view[job.handle].span();
  }

  /// What that adds to the account's standing.
  [[nodiscard]] double extension_gpu_hours(const job_record& longer) const;

  /// Whether a booking at or below the account pays for all of the run now.
  [[nodiscard]] bool is_prepaid(const run_record& run, account_id account) const;

  [[nodiscard]] bool fits(account_id account, double hours) const {
    return hours <= shares.cap(account).value_or(0) + rounding;
  }

  /// Refuses a job whose minimum runtime alone is above a cap.
  [[nodiscard]] status admit(const application& job, std::int64_t rate) const;

  /// Refuses a booking that any window of a cap above it would have no room for.
  [[nodiscard]] status admit(const booking& wanted) const;

  /// Used and promised GPU-hours. One transaction may promise time to several jobs, as compaction
  /// does.
  [[nodiscard]] double standing(account_id account) const;

  /// When unprotected runs will have used what the account has left.
  [[nodiscard]] instant reaches_cap_at(account_id account) const;

  /// Of the caps below `top`, the one that will let the job go on last, if any is in the way.
  [[nodiscard]] std::optional<refusal> over_cap(const job_record& job, double needed,
                                                account_id top = account_id::root) const;

  /// Whether the caps have room for the job at the cost of this node.
  [[nodiscard]] bool affords(const job_record& job, node_id node) const;

  /// A grant that filled the cap would kill these runs at once, so each keeps `max_min_runtime`.
  void spare_fragile_runs(table<account_id, double>& spared) const;

 private:
  [[nodiscard]] static gpu_time amount(double hours) {
    return std::llround(std::min(hours, 1e9) * static_cast<double>(gpu_hour));
  }

  /// What bookings add to the account's standing, in the fullest window that holds what is used up
  /// to `time`. It is negative if the ledger holds more of a long one than a window does.
  [[nodiscard]] double booked_ahead(account_id account, instant time) const;

  /// The most that is used, promised or booked at or below `path` in the window from `from` on.
  [[nodiscard]] double committed(std::string_view path, instant from) const;

  /// The part of `needed` that a booking at or below the account has not paid for.
  [[nodiscard]] double unpaid(const job_record& job, double needed, account_id account) const;

  /// Without this, small jobs would take each hour as the window gave it back, and a large one
  /// would never find room.
  [[nodiscard]] double kept_from(const job_record& job, account_id capped) const {
    const std::optional<caps_state::first_job>& kept = own.first_in_line[capped];
    const job_record* first = kept ? view.find(kept->id) : nullptr;
    if (!kept || first == nullptr || first->is_running() || first->has_claim()) return 0;
    return view.goes_before(*first, job) ? gpu_hours(kept->rate, *first) : 0;
  }
};

#ifdef ALLOT_DEFINITIONS
ALLOT_COMMON status cap_books::admit(const application& job, std::int64_t rate) const {
  const double needed =
      gpu_hours(rate, job.size, job.min_runtime + job.limit.surcharge(job.min_runtime));
  for (std::string_view path = job.account; !path.empty(); path = account_tree::parent_path(path)) {
    const budget* line = shares.line_for(path, view.accounts());
    if (line == nullptr || !line->cap_gpu_hours || needed <= *line->cap_gpu_hours + rounding)
      continue;
    return {error_code::refused,
            join({"its minimum runtime needs ", number(needed), " GPU-hours, and the cap of ",
                  quote(path), " is ", number(*line->cap_gpu_hours), "; lower min_runtime"})};
  }
  return {};
}

ALLOT_COMMON double cap_books::standing(account_id account) const {
  gpu_time total = books.standing(account, view.now());
  view.each_proposed_claim([&](const claim_record& claim) {
    if (view.accounts().within(view[claim.job].account, account))
      total += ledger::promise(view, claim);
  });
  return to_gpu_hours(total);
}

ALLOT_COMMON instant cap_books::reaches_cap_at(account_id account) const {
  const std::int64_t rate = books.unprotected_rate(account);
  if (rate <= 0) return never;
  const double room = shares.cap(account).value_or(0) - booked_ahead(account, view.now());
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
    const double owed = unpaid(job, needed, account);
    if (owed == 0 && needed > 0) continue;
    const duration length = std::max(job.promise(), job.min_runtime);
    const instant starts =
        job.has_claim() ? std::max(view[job.claim].from, view.now()) : view.now();
    const double alone = standing(account) + booked_ahead(account, starts + length) + owed;
    const double total = alone + kept_from(job, account) + own.spared[account];
    if (fits(account, total)) continue;
    const instant retry_at = books.forgets_at(account, view.now(), amount(total - *cap));
    if (worst && worst->retry_at >= retry_at) continue;
    worst =
        refusal{.rule = total > alone ? "the cap on GPU-hours, with room kept for an earlier job,"
                                      : "the cap on GPU-hours",
                .needed = total,
                .limit = *cap,
                .retry_at = retry_at,
                .covers = scope::shape,
                .why = cause::cap,
                .account = account};
  }
  return worst;
}

ALLOT_COMMON double cap_books::booked_ahead(account_id account, instant time) const {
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

ALLOT_COMMON double cap_books::unpaid(const job_record& job, double needed,
                                      account_id account) const {
  const booking_record* booking = view.booking_for(job);
  if (booking == nullptr ||
      !view.accounts().within(booking->account.value_or(account_id::root), account))
    return needed;
  const duration length = job.promise() > duration::zero() ? job.promise() : job.min_runtime;
  instant from = view.booked_start(job);
  instant until = from + length;
  if (is_extension(job)) {
    until = view[job.run].funded_at + length;
    from = std::min(std::max(from, view[job.run].safe_until), until);
  }
  const double paid = to_hours(std::clamp(booking->until, from, until) - from);
  const double whole = to_hours(until - from + job.limit.surcharge(job.promise()));
  return whole > paid ? needed * (1 - paid / whole) : 0;
}

ALLOT_RARE double cap_books::extension_gpu_hours(const job_record& longer) const {
  const job_record& job = view[longer.handle];
  const run_record& run = view[job.run];
  const auto ends = [&](const job_record& of) {
    return std::max(view.now(), run.funded_at + (of.promise() > duration::zero() ? of.promise()
                                                                                 : of.min_runtime));
  };
  const duration more = ends(longer) - ends(job) + longer.limit.surcharge(longer.promise()) -
                        job.limit.surcharge(job.promise());
  return to_gpu_hours(run.rate * more.count());
}

ALLOT_COMMON bool cap_books::is_prepaid(const run_record& run, account_id account) const {
  return std::ranges::any_of(view.bookings(), [&](const booking_record& booking) {
    return surrounds(booking, run, view.accounts()) &&
           view.accounts().within(booking.account.value_or(account_id::root), account);
  });
}

ALLOT_RARE double cap_books::committed(std::string_view path, instant from) const {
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

ALLOT_RARE status cap_books::admit(const booking& wanted) const {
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
      if (asked + others <= *line->cap_gpu_hours + rounding) continue;
      return {error_code::refused,
              join({"the booking needs ", number(asked), " GPU-hours in one window, beside ",
                    number(others), " that are used, promised or booked, and the cap of ",
                    quote(path), " is ", number(*line->cap_gpu_hours)})};
    }
  }
  return {};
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
