#pragma once

#include <algorithm>
#include <allot/core/cluster.hpp>
#include <allot/core/ids.hpp>
#include <allot/core/time.hpp>
#include <allot/detail/slab.hpp>
#include <array>
#include <cmath>
#include <vector>

namespace allot {

/// GPU time in integers: thousandths of a GPU of cost 1, times milliseconds.
using gpu_time = std::int64_t;

inline constexpr gpu_time gpu_hour = cost_scale * 3'600'000;

[[nodiscard]] constexpr double to_gpu_hours(gpu_time amount) {
  return static_cast<double>(amount) / static_cast<double>(gpu_hour);
}

/// Each account's GPU time over a sliding window, and the time that it has been promised.
///
/// The window's far edge moves in steps of 1/168 of its length, and never forgets early. Rates are
/// thousandths of a GPU. A time earlier than an account's last change counts as that change's time.
class usage_ledger {
 public:
  explicit usage_ledger(duration window = std::chrono::hours{7 * 24})
      : window_{window}, step_{(window + duration{steps - 1}) / steps} {}

  /// Starts charging `rate`, with `protection` of it promised.
  void open(account_id account, instant now, std::int64_t rate, duration protection = {});

  /// Ends a promise, with `unspent` of it left. Call it no later than the protection's end.
  void end_promise(account_id account, instant now, std::int64_t rate, duration unspent = {}) {
    entry& books = settle(account, now);
    books.protected_rate -= rate;
    books.promised -= rate * unspent.count();
  }

  /// Stops charging `rate`.
  void close(account_id account, instant now, std::int64_t rate) {
    settle(account, now).rate -= rate;
  }

  /// Promises time to work that has not started, or takes the promise back if negative.
  void earmark(account_id account, gpu_time amount) { entries_.ensure(account).promised += amount; }

  /// Charges `rate` for a time that has passed, or takes that charge back if it is negative.
  void amend(account_id account, instant now, double rate, instant from, instant until);

  /// Calls `visit(from, until, amount)` on each step of the window, oldest first.
  void each_step(account_id account, instant now, auto visit) const {
    const entry unused{};
    const entry& books = entries_.has(account) ? entries_[account] : unused;
    for (std::int64_t edge = far_edge(now); edge * step_ < now; ++edge) {
      const instant until = std::min((edge + 1) * step_, now);
      const std::uint64_t by = until == now ? total_at(books, now) : total_at_edge(books, edge + 1);
      visit(edge * step_, until, static_cast<gpu_time>(by - total_at_edge(books, edge)));
    }
  }

  [[nodiscard]] gpu_time used(account_id account, instant now) const;

  [[nodiscard]] gpu_time promised(account_id account, instant now) const {
    if (!entries_.has(account)) return 0;
    const entry& books = entries_[account];
    return books.promised - books.protected_rate * std::max(now - books.as_of, duration{}).count();
  }

  /// Used plus promised.
  [[nodiscard]] gpu_time standing(account_id account, instant now) const {
    return used(account, now) + promised(account, now);
  }

  /// The rate being charged, and the part of it that is past its protection.
  [[nodiscard]] std::int64_t rate(account_id account) const {
    return entries_.has(account) ? entries_[account].rate : 0;
  }
  [[nodiscard]] std::int64_t unprotected_rate(account_id account) const {
    return entries_.has(account) ? rate(account) - entries_[account].protected_rate : 0;
  }

  /// When `amount` of today's use will have left the window, or all of it if there is less.
  [[nodiscard]] instant forgets_at(account_id account, instant now, gpu_time amount) const;

  /// When the window's far edge next moves. Until then no use is forgotten.
  [[nodiscard]] instant next_step(instant now) const {
    return (far_edge(now) + 1) * step_ + window_;
  }

  [[nodiscard]] duration window() const { return window_; }

  void persist(auto& archive) {
    duration saved = window_;
    archive(saved, entries_);
    archive.require(saved == window_, "it was taken with a window of " + to_string(saved));
  }

 private:
  static constexpr std::int64_t steps = 168;
  static constexpr std::int64_t ring = steps + 2;

  /// Totals run from the epoch and may wrap: only their differences are read.
  struct entry {
    instant as_of{};
    std::int64_t rate = 0;
    std::int64_t protected_rate = 0;
    gpu_time promised = 0;
    std::uint64_t total = 0;
    /// At each edge of the window. Empty while all are 0, since many accounts never run anything.
    std::vector<std::uint64_t> totals{};

    void persist(auto& archive) {
      std::array<std::uint64_t, ring> all{};
      std::ranges::copy(totals, all.begin());
      archive(as_of, rate, protected_rate, promised, total, all);
      if (std::remove_reference_t<decltype(archive)>::loading && all != decltype(all){})
        totals.assign(all.begin(), all.end());
    }
  };

  [[nodiscard]] static std::size_t slot(std::int64_t edge) {
    return static_cast<std::size_t>(edge % ring);
  }

  [[nodiscard]] static std::uint64_t charge(std::int64_t rate, duration length) {
    return static_cast<std::uint64_t>(rate) * static_cast<std::uint64_t>(length.count());
  }

  [[nodiscard]] static std::uint64_t total_at(const entry& books, instant time) {
    return books.total + charge(books.rate, time - books.as_of);
  }

  [[nodiscard]] std::int64_t far_edge(instant now) const {
    return std::max(now - window_, duration{}) / step_;
  }

  [[nodiscard]] std::uint64_t total_at_edge(const entry& books, std::int64_t edge) const {
    if (edge * step_ > books.as_of) return total_at(books, edge * step_);
    return books.totals.empty() ? 0 : books.totals[slot(edge)];
  }

  entry& settle(account_id account, instant now);

  duration window_;
  duration step_;
  detail::table<account_id, entry> entries_;
};

#ifdef ALLOT_DEFINITIONS
ALLOT_COMMON void usage_ledger::amend(account_id account, instant now, double rate, instant from,
                                      instant until) {
  entry& books = settle(account, now);
  const std::int64_t first = far_edge(books.as_of);
  from = std::max(from, first * step_);
  const auto charged_by = [&](instant time) {
    const duration length = std::max(std::min(time, until) - from, duration{});
    return static_cast<std::uint64_t>(std::llround(rate * static_cast<double>(length.count())));
  };
  books.total += charged_by(books.as_of);
  books.totals.resize(ring);
  for (std::int64_t edge = from / step_ + 1; edge <= books.as_of / step_; ++edge) {
    books.totals[slot(edge)] += charged_by(edge * step_);
  }
}

ALLOT_COMMON gpu_time usage_ledger::used(account_id account, instant now) const {
  if (!entries_.has(account)) return 0;
  const entry& books = entries_[account];
  now = std::max(now, books.as_of);
  return static_cast<gpu_time>(total_at(books, now) - total_at_edge(books, far_edge(now)));
}

ALLOT_COMMON instant usage_ledger::forgets_at(account_id account, instant now,
                                              gpu_time amount) const {
  if (!entries_.has(account)) return now;
  const entry& books = entries_[account];
  now = std::max(now, books.as_of);
  const std::uint64_t forgotten = total_at_edge(books, far_edge(now));
  std::int64_t low = far_edge(now) + 1;
  for (std::int64_t high = now / step_ + 1; low < high;) {
    const std::int64_t middle = low + (high - low) / 2;
    if (static_cast<gpu_time>(total_at_edge(books, middle) - forgotten) >= amount) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return low * step_ + window_;
}

ALLOT_COMMON usage_ledger::entry& usage_ledger::settle(account_id account, instant now) {
  entry& books = entries_.ensure(account);
  if (now <= books.as_of) return books;
  const std::int64_t last = now / step_;
  if (books.total != 0 || books.rate != 0) books.totals.resize(ring);
  for (std::int64_t edge = std::max(books.as_of / step_, last - ring) + 1;
       edge <= last && !books.totals.empty(); ++edge) {
    books.totals[slot(edge)] = total_at(books, edge * step_);
  }
  books.promised = promised(account, now);
  books.total = total_at(books, now);
  books.as_of = now;
  return books;
}

ALLOT_COMMON void usage_ledger::open(account_id account, instant now, std::int64_t rate,
                                     duration protection) {
  entry& books = settle(account, now);
  books.rate += rate;
  if (protection > duration::zero()) {
    books.protected_rate += rate;
    books.promised += rate * protection.count();
  }
}
#endif

}  // namespace allot
