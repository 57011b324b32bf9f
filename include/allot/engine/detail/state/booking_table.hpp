#pragma once

#include <allot/engine/records.hpp>
#include <allot/parts/account_tree.hpp>
#include <vector>

namespace allot::detail {

/// Whether the jobs of this account may start on the booking's nodes now.
[[nodiscard]] inline bool is_open_to(const booking_record& booking, account_id account,
                                     const account_tree& tree) {
  return booking.begun && booking.account && tree.within(account, *booking.account);
}

/// Whether the booking is open to the run's account, and has all of its GPUs.
[[nodiscard]] inline bool surrounds(const booking_record& booking, const run_record& run,
                                    const account_tree& tree) {
  const auto is_booked = [&](const slice& part) { return booking.gpus.on(part.node) != 0; };
  return is_open_to(booking, run.account, tree) && std::ranges::all_of(run.gpus, is_booked);
}

/// When a job that started in a booking should be gone. It may be protected past the end for as
/// long as the booking lasted, up to an ordinary slice, or one with default terms might not fit.
[[nodiscard]] inline instant overhang_ends(const booking_record& booking, const job_record& job) {
  const duration overhang =
      booking.account ? std::min(booking.until - booking.from, longest_min_runtime) : duration{};
  return booking.until + overhang + job.protection.grace;
}

/// From when the job may reserve a booking's nodes. Its own account's jobs may not, as they would
/// get in the way of those that start inside.
[[nodiscard]] inline instant reopens(const booking_record& booking, const job_record& job,
                                     const account_tree& tree) {
  return booking.account && tree.within(job.account, *booking.account)
             ? never
             : overhang_ends(booking, job);
}

/// The bookings that have not ended, in the order that they were made.
class booking_table {
 public:
  /// While one of these lives, the jobs of a booking's account are tried on its nodes alone.
  class visit {
   public:
    /// Unless `at_once`, a job that is tried would start only after a grace.
    visit(booking_table& table, const booking_record& booking, bool at_once) : table_{table} {
      table.visited_ = &booking;
      table.at_once_ = at_once;
    }
    visit(const visit&) = delete;
    visit& operator=(const visit&) = delete;
    ~visit() { table_.visited_ = nullptr; }

   private:
    booking_table& table_;
  };

  [[nodiscard]] std::span<const booking_record> all() const { return all_; }

  [[nodiscard]] const booking_record* find(booking_id id) const {
    for (const booking_record& next : all_) {
      if (next.id == id) return &next;
    }
    return nullptr;
  }

  /// The booking that is being visited, if the job may start there; else null.
  [[nodiscard]] const booking_record* visited_by(const job_record& job,
                                                 const account_tree& tree) const {
    return visited_ != nullptr && is_open_to(*visited_, job.account, tree) ? visited_ : nullptr;
  }
  [[nodiscard]] bool starts_at_once() const { return at_once_; }

  /// Whether a booking keeps the job off `gpus`, which it needs from `from` until `until`.
  [[nodiscard]] bool bars(const job_record& job, const block& gpus, instant from, instant until,
                          const account_tree& tree) const;

  /// The last time up to `by` at which a booking of any of `gpus` reopens, and the first after
  /// `after` at which any does.
  [[nodiscard]] instant last_reopening(const job_record& job, const block& gpus, instant by,
                                       const account_tree& tree) const;
  [[nodiscard]] instant next_reopening(const job_record& job, instant after,
                                       const account_tree& tree) const;

  /// When a booking next begins or ends.
  [[nodiscard]] instant next_edge() const { return next_edge_; }
  /// The booking that does. One that ends goes before one that begins.
  [[nodiscard]] const booking_record& at_next_edge() const;

  const booking_record& add(const booking_record& made);
  void begin(const booking_record& booking);
  void remove(const booking_record& booking);

 private:
  [[nodiscard]] static instant edge_of(const booking_record& booking) {
    return booking.begun ? booking.until : booking.from;
  }
  void find_next_edge() { next_edge_ = all_.empty() ? never : edge_of(at_next_edge()); }

  std::vector<booking_record> all_;
  instant next_edge_ = never;
  const booking_record* visited_ = nullptr;
  bool at_once_ = true;
};

#ifdef ALLOT_DEFINITIONS

ALLOT_COMMON bool booking_table::bars(const job_record& job, const block& gpus, instant from,
                                      instant until, const account_tree& tree) const {
  // A replica has no end, but can be moved whenever there is time for its grace. No run gets notice
  // in the instant that it starts.
  const instant soonest = from + job.protection.grace + duration{1};
  const instant clear =
      job.is_service() ? soonest : std::max({until, soonest, from + job.caution()});
  return std::ranges::any_of(all_, [&](const booking_record& booking) {
    const bool is_open = !job.is_service() && is_open_to(booking, job.account, tree);
    return booking.from < clear && from < reopens(booking, job, tree) && !is_open &&
           gpus.overlaps(booking.gpus);
  });
}

ALLOT_COMMON instant booking_table::last_reopening(const job_record& job, const block& gpus,
                                                   instant by, const account_tree& tree) const {
  instant last{};
  for (const booking_record& next : all_) {
    if (reopens(next, job, tree) <= by && gpus.overlaps(next.gpus))
      last = std::max(last, reopens(next, job, tree));
  }
  return last;
}

ALLOT_COMMON instant booking_table::next_reopening(const job_record& job, instant after,
                                                   const account_tree& tree) const {
  instant first = never;
  for (const booking_record& next : all_) {
    if (reopens(next, job, tree) > after) first = std::min(first, reopens(next, job, tree));
  }
  return first;
}

ALLOT_RARE const booking_record& booking_table::at_next_edge() const {
  return *std::min_element(all_.begin(), all_.end(), [](const auto& left, const auto& right) {
    return std::pair{edge_of(left), !left.begun} < std::pair{edge_of(right), !right.begun};
  });
}

ALLOT_RARE const booking_record& booking_table::add(const booking_record& made) {
  all_.push_back(made);
  find_next_edge();
  return all_.back();
}

ALLOT_RARE void booking_table::begin(const booking_record& booking) {
  (all_.begin() + (&booking - all_.data()))->begun = true;
  find_next_edge();
}

ALLOT_RARE void booking_table::remove(const booking_record& booking) {
  all_.erase(all_.begin() + (&booking - all_.data()));
  find_next_edge();
}

#endif

}  // namespace allot::detail
