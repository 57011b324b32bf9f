#pragma once

#include <algorithm>
#include <allot/core/block.hpp>
#include <allot/core/time.hpp>
#include <vector>

namespace allot::detail {

/// The GPUs that a service has served on over the last step, and will once its replicas are warm.
/// Swaps are the lesser of the GPUs lost and gained since one step ago.
class swap_log {
 public:
  explicit swap_log(duration step = {}) : step_{step} {}

  void gain(const block& gpus, instant from);
  void lose(const block& gpus, instant from);

  /// Drops what no longer counts.
  void trim(instant now) { sets_.erase(sets_.begin(), at(now - step_)); }

  /// Calls `visit` on each set that served at some time from one step ago until before `now`.
  void each_recent(instant now, auto visit) const {
    for (auto set = at(now - step_); set != sets_.end() && set->since < now; ++set)
      visit(set->gpus);
  }

  /// The most swaps at any time from `now` on, if nothing else changes.
  [[nodiscard]] int swaps(instant now) const;

  /// When the oldest change that still counts stops counting.
  [[nodiscard]] instant eases_at(instant now) const {
    const auto next = at(now - step_) + 1;
    return next == sets_.end() ? never : next->since + step_;
  }

  void persist(auto& archive) { archive(sets_); }

 private:
  struct entry {
    instant since = -forever;
    block gpus{};

    void persist(auto& archive) { archive(since, gpus); }
  };

  [[nodiscard]] std::vector<entry>::const_iterator at(instant time) const;

  /// The set that begins at `time`, made if need be.
  std::vector<entry>::iterator split(instant time) {
    const auto covering = sets_.begin() + (at(time) - sets_.cbegin());
    return covering->since == time ? covering : sets_.insert(covering + 1, {time, covering->gpus});
  }

  [[nodiscard]] int swaps_at(instant time) const {
    const block& before = at(time - step_)->gpus;
    const block& after = at(time)->gpus;
    int kept = 0;
    for (const slice& part : before) kept += std::popcount(part.gpus & after.on(part.node));
    return std::min(before.count(), after.count()) - kept;
  }

  duration step_;
  std::vector<entry> sets_ = std::vector<entry>(1);
};

#ifdef ALLOT_DEFINITIONS
ALLOT_COMMON void swap_log::gain(const block& gpus, instant from) {
  for (auto set = split(from); set != sets_.end(); ++set) {
    for (const slice& part : gpus) set->gpus.add(part);
  }
}

ALLOT_COMMON void swap_log::lose(const block& gpus, instant from) {
  for (auto set = split(from); set != sets_.end(); ++set) {
    block rest;
    for (const slice& part : set->gpus) rest.add({part.node, part.gpus & ~gpus.on(part.node)});
    set->gpus = rest;
  }
}

ALLOT_COMMON int swap_log::swaps(instant now) const {
  int most = swaps_at(now);
  for (const entry& set : sets_) {
    for (const instant time : {set.since, set.since + step_}) {
      if (time > now) most = std::max(most, swaps_at(time));
    }
  }
  return most;
}

ALLOT_COMMON std::vector<swap_log::entry>::const_iterator swap_log::at(instant time) const {
  return std::partition_point(sets_.begin() + 1, sets_.end(),
                              [time](const entry& set) { return set.since <= time; }) -
         1;
}
#endif

}  // namespace allot::detail
