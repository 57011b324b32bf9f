#pragma once

#include <allot/core/time.hpp>
#include <optional>

namespace allot::runtime {

/// How long a replica has to answer one health check.
inline constexpr duration health_patience = std::chrono::seconds{10};

/// What a replica's health checks add up to.
class replica_health {
 public:
  /// `warm_at` is when it should have loaded.
  void note(instant now, bool healthy, instant warm_at) {
    const bool excused = !has_answered_ && now < warm_at + loading_allowance;
    is_well_ = healthy;
    has_answered_ = has_answered_ || healthy;
    misses_ = healthy || excused ? 0 : misses_ + 1;
    next_check_ = now + (has_answered_ ? pause_while_serving : pause_while_loading);
  }

  [[nodiscard]] bool was_checked() const { return is_well_.has_value(); }
  /// Whether it passed its last check.
  [[nodiscard]] bool is_well() const { return is_well_.value_or(false); }
  [[nodiscard]] bool has_answered() const { return has_answered_; }
  [[nodiscard]] bool has_missed() const { return misses_ > 0; }
  [[nodiscard]] bool has_failed() const { return misses_ >= allowed_misses; }
  [[nodiscard]] instant next_check() const { return next_check_; }

 private:
  static constexpr duration pause_while_loading = std::chrono::milliseconds{250};
  static constexpr duration pause_while_serving = std::chrono::seconds{2};
  static constexpr int allowed_misses = 3;
  /// Beyond its warm-up, before a replica that has never answered is replaced.
  static constexpr duration loading_allowance = std::chrono::minutes{10};

  std::optional<bool> is_well_;
  bool has_answered_ = false;
  int misses_ = 0;
  instant next_check_{};
};

}  // namespace allot::runtime
