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
