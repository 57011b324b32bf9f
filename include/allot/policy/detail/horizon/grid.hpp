#pragma once

#include <algorithm>
#include <allot/policy/detail/horizon/block_menu.hpp>
#include <span>

namespace allot::detail {

/// A waiting job, as the grid sees it.
struct grid_job {
  int width = 1;
  /// Its length in steps.
  std::size_t length = 1;
  const block_menu* menu = nullptr;
  /// One more legal block, or null: the placer's choice among the GPUs that are free now.
  const word_block* extra = nullptr;
  /// The GPUs that filters keep it off, a word each; or null.
  const std::uint64_t* barred = nullptr;
  /// The same for a start now, where nodes lack its CPUs or memory.
  const std::uint64_t* barred_now = nullptr;
};

/// Where and when a job goes.
struct grid_spot {
  static constexpr std::size_t nowhere = SIZE_MAX;

  std::size_t slot = nowhere;
  /// Its GPUs: `other` if that is not null, else `run`.
  word_part run{};
  const word_block* other = nullptr;

  [[nodiscard]] std::span<const word_part> parts() const {
    return other != nullptr ? std::span{*other} : std::span{&run, 1};
  }
};

/// Jobs that start now may take only so many of these GPUs. It is how `max_swaps` is kept.
struct grid_guard {
  word_block gpus{};
  int most = 0;
};

/// GPUs by time, a bit each. The last slot stands for all later time.
class grid {
 public:
  void reset(std::size_t slots, std::size_t words, int gpus) {
    slots_ = slots;
    words_ = words;
    gpus_ = gpus;
    busy_.assign(slots * words, 0);
    room_.assign(slots, gpus);
  }

  [[nodiscard]] std::size_t slots() const { return slots_; }

  /// How many more GPUs jobs may hold in a slot.
  [[nodiscard]] int room(std::size_t slot) const { return room_[slot]; }
  void take_room(std::size_t slot, int gpus) { room_[slot] -= gpus; }

  [[nodiscard]] std::uint64_t busy(std::size_t word, std::size_t slot) const {
    return busy_[word * slots_ + slot];
  }

  /// How many GPUs are free in both this slot and the one before.
  [[nodiscard]] int free_through(std::size_t slot) const {
    int count = gpus_;
    for (std::size_t word = 0; word < words_; ++word) {
      count -= std::popcount(busy(word, slot - 1) | busy(word, slot));
    }
    return count;
  }

  /// Keeps jobs off GPUs. Unless `still_serve`, services cannot count on them either.
  void bar(const word_part& gpus, std::size_t from, std::size_t until, bool still_serve = false) {
    for (std::size_t slot = from; slot < std::min(until, slots_); ++slot) {
      std::uint64_t& bits = busy_[gpus.word * slots_ + slot];
      if (!still_serve) room_[slot] -= std::popcount(gpus.bits & ~bits);
      bits |= gpus.bits;
    }
  }

  void put(const grid_job& job, const grid_spot& spot) {
    if (spot.slot == grid_spot::nowhere) return;
    const std::size_t end = std::min(spot.slot + job.length, slots_);
    int* room = room_.data();
    const int width = job.width;
    for (std::size_t slot = spot.slot; slot < end; ++slot) room[slot] -= width;
    for (const word_part part : spot.parts()) {
      std::uint64_t* row = busy_.data() + part.word * slots_;
      for (std::size_t slot = spot.slot; slot < end; ++slot) row[slot] |= part.bits;
    }
  }

  /// The earliest spot in slots `from` to before `until`, on the lowest GPUs or the highest.
  [[nodiscard]] grid_spot earliest(const grid_job& job, bool high, std::size_t from,
                                   std::size_t until, std::span<const grid_guard> guards) const {
    grid_spot spot;
    for (std::size_t start = from, roomy = from; start < until;) {
      const std::size_t end = std::min(start + job.length, slots_);
      // Searching from the window's end skips the furthest.
      std::size_t tight = end;
      while (tight > roomy && room_[tight - 1] >= job.width) --tight;
      const bool has_room = tight <= roomy;
      roomy = end;
      if (!has_room) {
        start = tight;
        continue;
      }
      if (find(job, high, {start, end, start == 0 ? guards : guards.first(0)}, spot)) {
        spot.slot = start;
        break;
      }
      for (++start; start < until && !frees_any(start) &&
                    (start > 1 || (guards.empty() && job.barred_now == nullptr));)
        ++start;
      roomy = std::max(roomy, start);
    }
    return spot;
  }

 private:
  struct window {
    std::size_t start = 0;
    std::size_t end = 0;
    std::span<const grid_guard> guards;
  };

  [[nodiscard]] bool frees_any(std::size_t slot) const {
    for (std::size_t word = 0; word < words_; ++word) {
      if ((busy(word, slot - 1) & ~busy(word, slot)) != 0) return true;
    }
    return false;
  }

  [[nodiscard]] std::uint64_t taken(const grid_job& job, std::size_t word,
                                    const window& when) const {
    std::uint64_t bits = job.barred != nullptr ? job.barred[word] : 0;
    if (when.start == 0 && job.barred_now != nullptr) bits |= job.barred_now[word];
    for (std::size_t slot = when.start; slot < when.end; ++slot) bits |= busy(word, slot);
    return bits;
  }

  /// The bits at which `width` free GPUs in a row begin.
  [[nodiscard]] static std::uint64_t run_starts(std::uint64_t free, int width) {
    for (int covered = 1; covered < width && free != 0;) {
      const int shift = std::min(covered, width - covered);
      free &= free >> shift;
      covered += shift;
    }
    return free;
  }

  [[nodiscard]] bool passes(const grid_spot& spot, std::span<const grid_guard> guards) const {
    return std::all_of(guards.begin(), guards.end(), [&](const grid_guard& guard) {
      int lost = 0;
      for (const word_part& held : guard.gpus) {
        std::uint64_t gone = busy(held.word, 0);
        for (const word_part& part : spot.parts()) gone |= part.word == held.word ? part.bits : 0;
        lost += std::popcount(gone & held.bits);
      }
      return lost <= guard.most;
    });
  }

  bool find(const grid_job& job, bool high, const window& when, grid_spot& spot) const {
    spot.other = nullptr;
    for (std::size_t count = 0; count < words_; ++count) {
      const std::size_t word = high ? words_ - 1 - count : count;
      std::uint64_t starts = job.menu->runs[word] & ~busy(word, when.start);
      if (starts != 0) starts &= run_starts(~taken(job, word, when), job.width);
      while (starts != 0) {
        const int first = high ? 63 - std::countl_zero(starts) : std::countr_zero(starts);
        spot.run = {word, gpu_run(first, job.width)};
        if (when.guards.empty() || passes(spot, when.guards)) return true;
        starts &= ~gpu_run(first, 1);
      }
    }
    const auto fits = [&](const grid_job& as, const word_block& gpus) {
      spot.other = &gpus;
      return std::none_of(gpus.begin(), gpus.end(),
                          [&](const word_part& part) {
                            return (busy(part.word, when.start) & part.bits) != 0 ||
                                   (taken(as, part.word, when) & part.bits) != 0;
                          }) &&
             passes(spot, when.guards);
    };
    // The engine found the extra block, and can use part of a node that is barred as a whole.
    return std::ranges::any_of(job.menu->others,
                               [&](const word_block& gpus) { return fits(job, gpus); }) ||
           (job.extra != nullptr && fits({}, *job.extra));
  }

  /// A row of slots for each word.
  std::vector<std::uint64_t> busy_;
  std::vector<int> room_;
  std::size_t slots_ = 0;
  std::size_t words_ = 0;
  int gpus_ = 0;
};

}  // namespace allot::detail
