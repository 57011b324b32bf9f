#pragma once

#include <allot/detail/buffer.hpp>
#include <allot/engine/detail/queue/shape_set.hpp>
#include <allot/engine/records.hpp>

namespace allot::detail {

/// Why a job is in the queue.
enum class need : std::uint8_t {
  none,
  start,           ///< it waits
  reserved_start,  ///< it waits, and may also use the GPUs of its reservation
  funding,         ///< it runs on borrowed GPUs, and keeps its turn
};

/// Jobs of one shape fit the same GPUs, so one failure to place speaks for them all.
struct shape {
  footprint size{};
  duration span{};
  duration min_runtime{};
  resources per_gpu{};
  /// Not 0 if it can be killed.
  duration caution{};
  bool resumable = true;
  bool is_short = false;
  /// Either can put a job first that may displace less than the next, so they split lanes.
  bool sent_back = false;
  bool promoted = false;
  need needs = need::start;
  /// A reservation gives its job GPUs that no other has, and so a lane of its own.
  job_handle only = job_handle::none;

  friend bool operator==(const shape&, const shape&) = default;
};

/// Numbers the shapes that are waiting, so that sets of them are a few words.
class shape_table {
 public:
  /// Numbers that no failure rules out: for the shapes that the table has no room for, for jobs
  /// that could use their own reservations, and for jobs that run already.
  static constexpr std::size_t unlisted = 253;
  static constexpr std::size_t reserving = 254;
  static constexpr std::size_t borrowing = 255;

  shape_table() {
    up_to_.resize(widest_listed + 1);
    for (shape_set& narrow : up_to_) narrow.set(unlisted).set(reserving).set(borrowing);
  }

  /// A job with a reservation shares the number of those without.
  [[nodiscard]] std::size_t acquire(shape wanted) {
    if (wanted.needs == need::funding) return borrowing;
    wanted.needs = need::start;
    wanted.sent_back = wanted.promoted = false;
    wanted.only = job_handle::none;
    std::size_t spare = entries_.size();
    for (std::size_t bit = 0; bit < entries_.size(); ++bit) {
      if (entries_[bit].value == wanted) {
        ++entries_[bit].lanes;
        return bit;
      }
      if (entries_.size() == unlisted && entries_[bit].lanes == 0) spare = bit;
    }
    if (spare == unlisted) return unlisted;
    if (spare == entries_.size()) entries_.push_back({});
    entries_[spare] = {wanted, 1, {}};
    for (std::size_t bit = 0; bit < entries_.size(); ++bit) {
      const bool alike = entries_[bit].value.span == wanted.span;
      entries_[bit].same_span.set(spare, alike);
      entries_[spare].same_span.set(bit, alike);
    }
    unfunded_.set(spare, wanted.min_runtime == duration::zero());
    for (std::size_t width = 0; width < up_to_.size(); ++width) {
      up_to_[width].set(spare, width >= slot(wanted.size.piece()));
    }
    return spare;
  }

  void release(std::size_t bit) {
    if (bit < unlisted) --entries_[bit].lanes;
  }

  /// At least every shape that a block of `width` GPUs could serve.
  [[nodiscard]] const shape_set& up_to(int width) const { return up_to_[slot(width)]; }
  [[nodiscard]] const shape_set& same_span(std::size_t bit) const {
    return entries_[bit].same_span;
  }
  [[nodiscard]] const shape_set& unfunded() const { return unfunded_; }

 private:
  struct entry {
    shape value{};
    int lanes = 0;
    shape_set same_span{};
  };

  static constexpr int widest_listed = 256;

  [[nodiscard]] static std::size_t slot(int width) {
    return static_cast<std::size_t>(std::min(width, widest_listed));
  }

  buffer<entry> entries_;
  buffer<shape_set> up_to_;
  shape_set unfunded_;
};

}  // namespace allot::detail
