#pragma once

#include <allot/core/time.hpp>
#include <allot/detail/buffer.hpp>

namespace allot::detail {

/// The highest level of a step function over the time just past.
class trailing_peak {
 public:
  [[nodiscard]] bool empty() const { return steps_.empty(); }

  /// The level is `level` from `now` on. What ended `window` ago or earlier is forgotten.
  void note(instant now, int level, duration window) {
    if (!steps_.empty()) steps_.back().until = now;
    while (!steps_.empty() && steps_.back().level <= level) steps_.pop_back();
    while (!steps_.empty() && steps_[0].until + window <= now) steps_.erase(steps_.begin());
    steps_.push_back({level, never});
  }

  /// These two need a level to have been noted.
  [[nodiscard]] int peak() const { return steps_[0].level; }
  [[nodiscard]] instant falls_at(duration window) const {
    return steps_.size() > 1 ? steps_[0].until + window : never;
  }

  void persist(auto& archive) { archive(steps_); }

 private:
  struct step {
    int level = 0;
    instant until{};

    void persist(auto& archive) { archive(level, until); }
  };

  /// Each is lower and later than the one before.
  buffer<step> steps_;
};

}  // namespace allot::detail
