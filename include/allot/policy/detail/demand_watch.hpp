#pragma once

#include <allot/parts/demand_history.hpp>
#include <utility>

namespace allot::detail {

/// A service's demand as it is now, and a history that learns only what has lasted half a minute.
class demand_watch {
 public:
  void record(instant now, int gpus) {
    advance(now);
    level_ = gpus;
    highest_ = std::max(highest_, gpus);
    least_ = since_ == never || since_ == now ? gpus : std::min(least_, gpus);
    since_ = std::min(since_, now);
  }

  void advance(instant now) {
    if (since_ <= now - settling) {
      history_.record(since_, least_);
      since_ = level_ == least_ ? never : since_ + settling;
      least_ = level_;
      if (since_ <= now - settling) history_.record(std::exchange(since_, never), level_);
    }
    history_.advance(std::min(since_, now));
  }

  [[nodiscard]] int level() const { return level_; }
  [[nodiscard]] int highest() const { return highest_; }
  [[nodiscard]] std::optional<int> usual(instant time) const { return history_.usual(time); }
  [[nodiscard]] int likely_peak(instant time) const { return history_.likely_peak(time, level_); }

  [[nodiscard]] instant may_pass(int gpus, instant from, instant until) const {
    return history_.may_pass(gpus, from, until, level_);
  }

  void persist(auto& archive) {
    archive(history_);
    // These were taken when the newest bin began, and its peak has changed since.
    if (archive.version() >= 3) archive(history_.highest_lasting_, history_.surprise_);
    if (archive.version() >= 2) return archive(level_, highest_, least_, since_);
    level_ = history_.level();
    highest_ = history_.highest();
  }

 private:
  static constexpr duration settling = std::chrono::seconds{30};

  demand_history history_;
  int level_ = 0;
  int highest_ = 0;
  /// The lowest level since the time up to which the history has been told; `never` if that is all.
  int least_ = 0;
  instant since_ = never;
};

}  // namespace allot::detail
