#pragma once

#include <algorithm>
#include <allot/core/time.hpp>
#include <allot/policy/detail/horizon/block_menu.hpp>
#include <allot/policy/detail/horizon/node_loads.hpp>
#include <functional>
#include <span>

namespace allot::detail {

/// Asks the placer for a block among some GPUs, given a word each. Returns null if it has none.
using grid_placer =
    std::function<const word_block*(const footprint&, std::span<const std::uint64_t>)>;

/// A waiting job, as the grid sees it.
struct grid_job {
  int width = 1;
  /// Its length in steps, and exactly.
  std::size_t length = 1;
  duration lasts{};
  /// None, unless the grid counts them.
  resources per_gpu{};
  const block_menu* menu = nullptr;
  const grid_placer* placer = nullptr;
  /// One more legal block, or null: the engine's choice for a start now.
  const word_block* extra = nullptr;
  /// The GPUs that filters keep it off, a word each; or null.
  const std::uint64_t* barred = nullptr;
  /// Those where a start now would displace a run, and so goes last; or null.
  const std::uint64_t* shunned = nullptr;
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
  void reset(const word_layout& layout, std::size_t slots, duration step, int gpus) {
    layout_ = &layout;
    slots_ = slots;
    step_ = step;
    words_ = layout.words();
    gpus_ = gpus;
    busy_.assign(slots * words_, 0);
    room_.assign(slots, gpus);
    closures_.clear();
  }

  [[nodiscard]] std::size_t slots() const { return slots_; }
  [[nodiscard]] node_loads& loads() { return loads_; }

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

  /// Keeps jobs and services off GPUs.
  void bar(const word_part gpus, std::size_t from, std::size_t until) {
    std::uint64_t* row = busy_.data() + gpus.word * slots_;
    int* room = room_.data();
    for (std::size_t slot = from, end = std::min(until, slots_); slot < end; ++slot) {
      room[slot] -= std::popcount(gpus.bits & ~row[slot]);
      row[slot] |= gpus.bits;
    }
  }

  /// Keeps only jobs off them, from an exact time, so that short ones can use the last of a slot.
  void close(const block& gpus, duration from, std::size_t until) {
    for (const word_part& part : layout_->parts(gpus)) closures_.push_back({part, from, until});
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
      if (!job.per_gpu.any()) continue;
      layout_->each_slice(part, [&](const slice& gpus) {
        loads_.add(gpus.node, job.per_gpu * std::popcount(gpus.gpus), spot.slot, end);
      });
    }
  }

  /// The earliest spot in the slots before `until`, on the lowest GPUs or the highest.
  [[nodiscard]] grid_spot earliest(const grid_job& job, bool high, std::size_t until,
                                   std::span<const grid_guard> guards) const {
    grid_spot spot;
    for (std::size_t start = 0, roomy = 0; start < until;) {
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
      if (start == 0 ? find_now(job, high, {0, end, guards}, spot)
                     : find(job, high, {start, end}, spot)) {
        spot.slot = start;
        break;
      }
      const std::size_t eases =
          job.per_gpu.any() ? std::min(until, loads_.next_end(start + 1)) : until;
      for (++start; start < eases && !frees_any(start) && (start > 1 || guards.empty());) ++start;
      roomy = std::max(roomy, start);
    }
    return spot;
  }

  /// Moves a start now to the block that the placer likes best, which fragments the least.
  void let_placer_choose(const grid_job& job, std::span<const grid_guard> guards,
                         grid_spot& spot) const {
    const window when{0, std::min(job.length, slots_), guards, job.shunned};
    grid_spot better = spot;
    if (fits(job, job.extra, when, better) || fits(job, ask_placer(job, when), when, better))
      spot = better;
  }

 private:
  struct window {
    std::size_t start = 0;
    std::size_t end = 0;
    std::span<const grid_guard> guards{};
    const std::uint64_t* shunned = nullptr;
  };

  struct closure {
    word_part gpus{};
    duration from{};
    std::size_t until = 0;
  };

  [[nodiscard]] bool frees_any(std::size_t slot) const {
    for (std::size_t word = 0; word < words_; ++word) {
      if ((busy(word, slot - 1) & ~busy(word, slot)) != 0) return true;
    }
    return std::ranges::any_of(closures_, [&](const closure& next) { return next.until == slot; });
  }

  /// Those of `gpus` that the job can have for the whole window.
  [[nodiscard]] std::uint64_t open(const grid_job& job, const word_part gpus,
                                   const window& when) const {
    const std::uint64_t* row = busy_.data() + gpus.word * slots_;
    std::uint64_t bits = gpus.bits & ~row[when.end - 1];
    for (std::size_t slot = when.start; slot < when.end && bits != 0; ++slot) bits &= ~row[slot];
    if (bits == 0) return 0;
    if (job.barred != nullptr) bits &= ~job.barred[gpus.word];
    if (when.shunned != nullptr) bits &= ~when.shunned[gpus.word];
    for (const closure& next : closures_) {
      if (next.gpus.word == gpus.word && when.start < next.until &&
          step_ * static_cast<std::int64_t>(when.start) + job.lasts > next.from)
        bits &= ~next.gpus.bits;
    }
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

  [[nodiscard]] bool keeps_guards(const grid_spot& spot, const window& when) const {
    return std::ranges::all_of(when.guards, [&](const grid_guard& guard) {
      int lost = 0;
      for (const word_part& held : guard.gpus) {
        std::uint64_t gone = busy(held.word, 0);
        for (const word_part& part : spot.parts()) gone |= part.word == held.word ? part.bits : 0;
        lost += std::popcount(gone & held.bits);
      }
      return lost <= guard.most;
    });
  }

  [[nodiscard]] bool has_resources(const grid_job& job, node_id node, int gpus,
                                   const window& when) const {
    return !job.per_gpu.any() || loads_.fits(node, job.per_gpu * gpus, when.start, when.end);
  }

  /// Whether open GPUs also have the job's CPUs and memory, and may be taken from services.
  [[nodiscard]] bool suits(const grid_job& job, const grid_spot& spot, const window& when) const {
    bool served = true;
    for (const word_part& part : spot.parts().first(job.per_gpu.any() ? spot.parts().size() : 0)) {
      layout_->each_slice(part, [&](const slice& gpus) {
        served = served && has_resources(job, gpus.node, std::popcount(gpus.gpus), when);
      });
    }
    return served && (when.guards.empty() || keeps_guards(spot, when));
  }

  bool fits(const grid_job& job, const word_block* gpus, const window& when,
            grid_spot& spot) const {
    const auto is_open = [&](const word_part& part) {
      return (busy(part.word, when.start) & part.bits) == 0 && open(job, part, when) == part.bits;
    };
    spot.other = gpus;
    return gpus != nullptr && std::ranges::all_of(*gpus, is_open) && suits(job, spot, when);
  }

  /// Lists in `offered_` the open GPUs of the nodes that could take a part of the job. Returns
  /// whether they are enough.
  bool offer(const grid_job& job, const window& when) const {
    offered_.resize(words_);
    int count = 0;
    for (std::size_t word = 0; word < words_; ++word)
      count += std::popcount(offered_[word] = open(job, {word, all_gpus}, when));
    if (std::exchange(count, 0) < job.width) return false;
    for (std::size_t word = 0; word < words_; ++word) {
      layout_->each_slice({word, std::exchange(offered_[word], 0)}, [&](const slice& gpus) {
        const int here = std::min(std::popcount(gpus.gpus), job.menu->size.piece());
        if (here < job.menu->least_part || !has_resources(job, gpus.node, here, when)) return;
        offered_[word] |= layout_->part(gpus).bits;
        count += here;
      });
    }
    return count >= job.width;
  }

  [[nodiscard]] const word_block* ask_placer(const grid_job& job, const window& when) const {
    return offer(job, when) ? (*job.placer)(job.menu->size, offered_) : nullptr;
  }

  bool find_on_menu(const grid_job& job, bool high, const window& when, grid_spot& spot) const {
    spot.other = nullptr;
    for (std::size_t count = 0; count < words_; ++count) {
      const std::size_t word = high ? words_ - 1 - count : count;
      std::uint64_t starts = job.menu->runs[word] & ~busy(word, when.start);
      if (starts != 0) starts &= run_starts(open(job, {word, all_gpus}, when), job.width);
      while (starts != 0) {
        const int first = high ? 63 - std::countl_zero(starts) : std::countr_zero(starts);
        spot.run = {word, gpu_run(first, job.width)};
        if (suits(job, spot, when)) return true;
        starts &= ~gpu_run(first, 1);
        if (!when.guards.empty()) continue;
        // It lacked CPUs or memory, as would any other run that lies inside the same node.
        layout_->each_slice(spot.run, [&](const slice& gpus) {
          if (std::popcount(gpus.gpus) == job.width)
            starts &= ~run_starts(layout_->part({gpus.node, all_gpus}).bits, job.width);
        });
      }
    }
    return std::ranges::any_of(
        job.menu->others, [&](const word_block& gpus) { return fits(job, &gpus, when, spot); });
  }

  bool find(const grid_job& job, bool high, const window& when, grid_spot& spot) const {
    if (job.menu->scatters && !offer(job, when)) return fits(job, job.extra, when, spot);
    return find_on_menu(job, high, when, spot) || fits(job, job.extra, when, spot) ||
           (job.menu->scatters && fits(job, (*job.placer)(job.menu->size, offered_), when, spot));
  }

  /// Displaces nobody if it can, and else the few that the engine chose.
  bool find_now(const grid_job& job, bool high, const window& when, grid_spot& spot) const {
    const bool gentle =
        job.shunned != nullptr && (find(job, high, {0, when.end, when.guards, job.shunned}, spot) ||
                                   fits(job, job.extra, when, spot));
    return gentle || find(job, high, when, spot);
  }

  const word_layout* layout_ = nullptr;
  /// A row of slots for each word.
  std::vector<std::uint64_t> busy_;
  std::vector<int> room_;
  std::vector<closure> closures_;
  node_loads loads_;
  mutable std::vector<std::uint64_t> offered_;
  duration step_{};
  std::size_t slots_ = 0;
  std::size_t words_ = 0;
  int gpus_ = 0;
};

}  // namespace allot::detail
