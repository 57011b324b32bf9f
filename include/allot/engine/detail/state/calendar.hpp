#pragma once

#include <algorithm>
#include <allot/core/time.hpp>

namespace allot::detail {

/// The scheduler's time, its ticks, and whether a decision is due.
class calendar {
 public:
  [[nodiscard]] instant now() const { return now_; }
  [[nodiscard]] duration tick() const { return tick_; }
  [[nodiscard]] instant last_tick() const { return last_tick_; }
  [[nodiscard]] instant next_tick() const { return last_tick_ + tick_; }

  /// Never moves backwards.
  void move_to(instant time) { now_ = std::max(now_, time); }
  void set_tick(duration period) { tick_ = period; }

  /// Returns whether a tick falls by `time`. The latest such becomes `last_tick`.
  [[nodiscard]] bool pass_tick(instant time) {
    if (time < next_tick()) return false;
    last_tick_ = time - time % tick_;
    return true;
  }

  /// The earliest time that a policy asked to be woken at, since the last decision began.
  [[nodiscard]] instant alarm() const { return alarm_; }
  void wake_at(instant time) { alarm_ = time > now_ ? std::min(alarm_, time) : alarm_; }

  /// Whether this is a copy that has run on past the host's time.
  [[nodiscard]] bool looks_ahead() const { return looks_ahead_; }
  /// Far ahead, the guesses at runs' lengths dwarf the time between ticks, so those grow apart.
  void look_ahead(duration by) {
    looks_ahead_ |= by > duration::zero();
    if (by / 256 > tick_) tick_ *= 2;
  }

  [[nodiscard]] bool is_decision_due() const { return decision_due_; }
  void note_change() { decision_due_ = true; }

  void begin_decision() {
    decision_due_ = false;
    alarm_ = never;
  }

 private:
  friend class persistence;

  instant now_{};
  duration tick_ = forever;
  instant last_tick_{};
  instant alarm_ = never;
  bool decision_due_ = true;
  bool looks_ahead_ = false;
};

}  // namespace allot::detail
