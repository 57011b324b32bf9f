#pragma once

#include <allot/detail/buffer.hpp>
#include <allot/engine/detail/queue/shape_set.hpp>
#include <allot/engine/detail/search/search_trace.hpp>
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
  bool resumable = true;
  bool can_be_killed = false;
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

  /// A job with a reservation shares the number of those without. Where numbers run short, so does
  /// a job with CPUs or memory.
  [[nodiscard]] std::size_t acquire(shape wanted);

  void release(std::size_t bit) {
    if (bit < unlisted && --entries_[bit].lanes == 0 && entries_[bit].value.per_gpu.any())
      --with_resources_;
  }

  /// At least every shape that a block of `width` GPUs could serve.
  [[nodiscard]] const shape_set& up_to(int width) const { return up_to_[slot(width)]; }
  [[nodiscard]] const shape_set& same_span(std::size_t bit) const {
    return entries_[bit].same_span;
  }
  /// The shapes that are sure to fail where a job of this one, which needs `per_gpu`, has.
  [[nodiscard]] shape_set hopeless(std::size_t bit, const resources& per_gpu,
                                   const search_trace& trace) const {
    if (bit >= unlisted) return {};
    shape_set found = entries_[bit].alike;
    if (!trace.had_gpus()) return found;
    entries_[bit].alike.each([&](std::size_t other) {
      found.set(other, !entries_[other].is_shared &&
                           trace.rules_out(entries_[other].value.per_gpu, per_gpu));
    });
    return found;
  }

  /// The shapes that have enough in `spare` for at least one GPU.
  [[nodiscard]] shape_set served_by(const resources& spare) const {
    shape_set found = shape_set{}.set(unlisted).set(reserving);
    for (const demand& next : demands_) {
      if (fits_in(next.per_gpu, spare)) found |= next.shapes;
    }
    return found;
  }

  [[nodiscard]] const shape_set& unfunded() const { return unfunded_; }

 private:
  struct entry {
    shape value{};
    int lanes = 0;
    shape_set same_span{};
    /// Those that differ only in CPUs and memory.
    shape_set alike{};
    /// It has stood for jobs that need more.
    bool is_shared = false;
  };

  struct demand {
    resources per_gpu{};
    shape_set shapes{};
  };

  static constexpr int widest_listed = 256;
  /// Shapes with CPUs or memory get no more numbers than this.
  static constexpr int most_with_resources = 176;

  void list(std::size_t bit, const shape& added);

  [[nodiscard]] static std::size_t slot(int width) {
    return static_cast<std::size_t>(std::min(width, widest_listed));
  }

  buffer<entry> entries_;
  buffer<demand> demands_;
  buffer<shape_set> up_to_;
  shape_set unfunded_;
  int with_resources_ = 0;
};

#ifdef ALLOT_DEFINITIONS

ALLOT_COMMON std::size_t shape_table::acquire(shape wanted) {
  if (wanted.needs == need::funding) return borrowing;
  wanted.needs = need::start;
  wanted.sent_back = wanted.promoted = false;
  wanted.only = job_handle::none;
  std::size_t bit = 0;
  std::size_t spare = entries_.size();
  for (; bit < entries_.size() && !(entries_[bit].value == wanted); ++bit) {
    if (entries_.size() == unlisted && entries_[bit].lanes == 0) spare = bit;
  }
  const bool is_listed = bit < entries_.size();
  if (wanted.per_gpu.any() && !(is_listed && entries_[bit].lanes > 0)) {
    if (with_resources_ == most_with_resources || (!is_listed && spare == unlisted)) {
      wanted.per_gpu = {};
      bit = acquire(wanted);
      if (bit != unlisted) entries_[bit].is_shared = true;
      return bit;
    }
    ++with_resources_;
  }
  if (!is_listed && spare == unlisted) return unlisted;
  if (!is_listed) list(bit = spare, wanted);
  ++entries_[bit].lanes;
  return bit;
}

ALLOT_COMMON void shape_table::list(std::size_t bit, const shape& added) {
  if (bit == entries_.size()) entries_.push_back({});
  entry& own = entries_[bit] = {added};
  for (std::size_t at = 0; at < entries_.size(); ++at) {
    entry& other = entries_[at];
    shape but_resources = other.value;
    but_resources.per_gpu = added.per_gpu;
    const bool alike = but_resources == added;
    other.same_span.set(bit, other.value.span == added.span);
    own.same_span.set(at, other.value.span == added.span);
    other.alike.set(bit, alike);
    own.alike.set(at, alike);
  }
  bool is_known = false;
  for (std::size_t at = demands_.size(); at-- > 0;) {
    demand& next = demands_[at];
    is_known |= next.per_gpu == added.per_gpu;
    if (!next.shapes.set(bit, next.per_gpu == added.per_gpu).any()) demands_.erase(&next);
  }
  if (!is_known) demands_.push_back({added.per_gpu, shape_set{}.set(bit)});
  unfunded_.set(bit, added.min_runtime == duration::zero());
  for (std::size_t width = 0; width < up_to_.size(); ++width) {
    up_to_[width].set(bit, width >= slot(added.size.piece()));
  }
}

#endif

}  // namespace allot::detail
