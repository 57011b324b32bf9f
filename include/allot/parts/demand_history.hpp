#pragma once

#include <algorithm>
#include <allot/core/time.hpp>
#include <cstdlib>
#include <optional>
#include <vector>

namespace allot {

/// Learns a service's daily and weekly pattern from the demand that it has seen.
///
/// It keeps the peak of each quarter of an hour for eight days. It predicts from the last three
/// days, or from the last week while that has been the better guide.
class demand_history {
 public:
  static constexpr duration bin = std::chrono::minutes{15};

  /// Demand is `gpus` from `now` on.
  void record(instant now, int gpus);

  /// Notes that the level has not changed up to `now`.
  void advance(instant now);

  [[nodiscard]] int level() const { return level_; }
  [[nodiscard]] int highest() const { return highest_; }

  /// What demand reliably reaches at that time of the day or week, once a day has been seen.
  [[nodiscard]] std::optional<int> usual(instant time) const {
    if (const auto weekly = back(time / bin, week); weekly && trusts_week()) return weekly;
    const std::optional<int> daily = back(time / bin, day);
    if (!daily) return std::nullopt;
    return std::min(*daily, back(time / bin, day, 1).value_or(*daily));
  }

  /// What demand may well reach at that time: the median of three days, so that one spike does not
  /// close GPUs to promises. Until a day has been seen, the highest so far.
  [[nodiscard]] int likely_peak(instant time) const {
    const std::optional<int> weekly = back(time / bin, week);
    if (weekly && trusts_week()) return *weekly;
    const int last = back(time / bin, day).value_or(highest_);
    const int second = back(time / bin, day, 1).value_or(last);
    const int third = back(time / bin, day, 2).value_or(std::max(last, second));
    return std::clamp(third, std::min(last, second), std::max(last, second));
  }

  void persist(auto& archive) {
    archive(peaks_, first_, newest_, level_, highest_, daily_error_, weekly_error_);
  }

 private:
  static constexpr std::int64_t day = std::chrono::hours{24} / bin;
  static constexpr std::int64_t week = 7 * day;
  static constexpr std::int64_t kept = week + day;

  [[nodiscard]] static std::size_t slot(std::int64_t number) {
    return static_cast<std::size_t>(number % kept);
  }

  /// The latest finished bin that lies whole periods before `number`, or `extra` periods earlier.
  [[nodiscard]] std::optional<int> back(std::int64_t number, std::int64_t period,
                                        std::int64_t extra = 0) const;

  /// Errors fade over about a week.
  void score(std::int64_t finished) {
    const auto fade = [&](double& error, std::optional<int> guess) {
      if (guess) error += (std::abs(peaks_[slot(finished)] - *guess) - error) / week;
    };
    fade(daily_error_, back(finished, day));
    if (back(finished, week)) {
      fade(weekly_error_, back(finished, week));
    } else {
      weekly_error_ = daily_error_ / 2;  // Untried, so it gets the benefit of the doubt.
    }
  }

  [[nodiscard]] bool trusts_week() const { return weekly_error_ < daily_error_; }

  std::vector<int> peaks_;
  std::int64_t first_ = -1;
  std::int64_t newest_ = 0;
  int level_ = 0;
  int highest_ = 0;
  double daily_error_ = 0;
  double weekly_error_ = 0;
};

#ifdef ALLOT_DEFINITIONS
ALLOT_COMMON void demand_history::record(instant now, int gpus) {
  if (first_ < 0) {
    first_ = newest_ = now / bin;
    peaks_.resize(kept);
  }
  advance(now);
  int& peak = peaks_[slot(newest_)];
  peak = now % bin == duration::zero() ? gpus : std::max(peak, gpus);
  level_ = gpus;
  highest_ = std::max(highest_, gpus);
}

ALLOT_COMMON void demand_history::advance(instant now) {
  if (first_ < 0) return;
  newest_ = std::max(newest_, now / bin - kept);
  while (newest_ < now / bin) {
    score(newest_);
    peaks_[slot(++newest_)] = level_;
  }
}

ALLOT_COMMON std::optional<int> demand_history::back(std::int64_t number, std::int64_t period,
                                                     std::int64_t extra) const {
  const std::int64_t periods = std::max<std::int64_t>(0, number - newest_) / period + 1 + extra;
  const std::int64_t then = number - periods * period;
  if (first_ < 0 || then < first_ || then <= newest_ - kept) return std::nullopt;
  return peaks_[slot(then)];
}
#endif

}  // namespace allot
