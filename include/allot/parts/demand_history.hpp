#pragma once

#include <algorithm>
#include <allot/core/time.hpp>
#include <cstdlib>
#include <optional>
#include <type_traits>
#include <vector>

namespace allot {

namespace detail {
class demand_watch;
}  // namespace detail

/// Learns a service's daily and weekly pattern from the demand that it has seen.
///
/// It keeps the peak of each quarter of an hour for eight days. It predicts from the last three
/// days, or from the last week while that has been the better guide. A spike of under half an hour
/// raises the forecast of no other time of day.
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
  [[nodiscard]] std::optional<int> usual(instant time) const;

  /// What demand may well reach at that time: the median of three days, plus what demand is above
  /// that now, plus two thirds of the most that it was over the last day. Until a day has been
  /// seen, the highest that has lasted so far.
  [[nodiscard]] int likely_peak(instant time) const { return likely_peak(time, level_); }
  /// The same if demand is now at `level`.
  [[nodiscard]] int likely_peak(instant time, int level) const;

  void persist(auto& archive) {
    archive(peaks_, first_, newest_, level_, highest_, daily_error_, weekly_error_);
    if constexpr (std::remove_reference_t<decltype(archive)>::loading) {
      note_lasting(newest_ - kept);
      note_last_day();
    }
  }

 private:
  friend class detail::demand_watch;

  static constexpr std::int64_t day = std::chrono::hours{24} / bin;
  static constexpr std::int64_t week = 7 * day;
  static constexpr std::int64_t kept = week + day;

  [[nodiscard]] static std::size_t slot(std::int64_t number) {
    return static_cast<std::size_t>(number % kept);
  }

  [[nodiscard]] bool has(std::int64_t number) const {
    return first_ >= 0 && number >= first_ && number <= newest_ && number > newest_ - kept;
  }

  /// The latest finished bin that lies whole periods before `number`.
  [[nodiscard]] std::int64_t earlier(std::int64_t number, std::int64_t period) const {
    return number - (std::max<std::int64_t>(0, number - newest_) / period + 1) * period;
  }

  [[nodiscard]] std::optional<int> peak_of(std::int64_t number) const {
    return has(number) ? std::optional{peaks_[slot(number)]} : std::nullopt;
  }

  /// The most that four bins in a row reached, this one among them.
  [[nodiscard]] int lasting(std::int64_t number) const {
    return has(number) && number + 3 < newest_ && number - 3 > newest_ - kept
               ? lasted_[slot(number)]
               : find_lasting(number);
  }
  [[nodiscard]] int find_lasting(std::int64_t number) const;
  /// Keeps it for the bins from this one on that can no longer change.
  void note_lasting(std::int64_t from);
  /// A bin's peak, unless that is over half as much again as what lasted.
  [[nodiscard]] int without_spike(std::int64_t number) const;
  [[nodiscard]] std::optional<int> by_days(std::int64_t number) const;
  [[nodiscard]] std::optional<int> by_week(std::int64_t number) const;
  [[nodiscard]] std::optional<int> by_pattern(std::int64_t number) const {
    const std::optional<int> weekly = by_week(number);
    return weekly ? weekly : by_days(number);
  }
  void note_last_day();

  /// Errors fade over about a week.
  void score(std::int64_t finished) {
    const auto fade = [&](double& error, std::optional<int> guess) {
      if (guess) error += (std::abs(peaks_[slot(finished)] - *guess) - error) / week;
    };
    fade(daily_error_, peak_of(finished - day));
    if (has(finished - week)) {
      fade(weekly_error_, peak_of(finished - week));
    } else {
      weekly_error_ = daily_error_ / 2;  // Untried, so it gets the benefit of the doubt.
    }
  }

  /// From `from` until the time returned, `likely_peak` is at most `gpus`. It looks no further than
  /// `until`.
  [[nodiscard]] instant may_pass(int gpus, instant from, instant until, int level) const;

  [[nodiscard]] bool trusts_week() const { return weekly_error_ < daily_error_; }

  std::vector<int> peaks_;
  std::vector<int> lasted_;
  std::int64_t first_ = -1;
  std::int64_t newest_ = 0;
  int level_ = 0;
  int highest_ = 0;
  /// Over the last day, with no spikes: the highest level, and the most that the pattern fell
  /// short.
  int highest_lasting_ = 0;
  int surprise_ = 0;
  double daily_error_ = 0;
  double weekly_error_ = 0;
};

#ifdef ALLOT_DEFINITIONS
ALLOT_COMMON void demand_history::record(instant now, int gpus) {
  if (first_ < 0) {
    first_ = newest_ = now / bin;
    peaks_.resize(kept);
    lasted_.resize(kept);
  }
  advance(now);
  int& peak = peaks_[slot(newest_)];
  peak = now % bin == duration::zero() ? gpus : std::max(peak, gpus);
  level_ = gpus;
  highest_ = std::max(highest_, gpus);
}

ALLOT_COMMON void demand_history::advance(instant now) {
  if (first_ < 0 || newest_ >= now / bin) return;
  newest_ = std::max(newest_, now / bin - kept);
  const std::int64_t unsettled = newest_ - 3;
  while (newest_ < now / bin) {
    score(newest_);
    peaks_[slot(++newest_)] = level_;
  }
  note_lasting(unsettled);
  note_last_day();
}

ALLOT_COMMON void demand_history::note_last_day() {
  highest_lasting_ = surprise_ = 0;
  for (std::int64_t number = newest_ - 1; number >= newest_ - day && has(number); --number) {
    const int level = lasting(number);
    highest_lasting_ = std::max(highest_lasting_, level);
    if (level == 0 || peaks_[slot(number)] <= surprise_) continue;
    if (const std::optional<int> guess = by_pattern(number); guess && level > *guess)
      surprise_ = std::max(surprise_, without_spike(number) - *guess);
  }
}

ALLOT_COMMON void demand_history::note_lasting(std::int64_t from) {
  lasted_.resize(peaks_.size());
  for (std::int64_t number = from; number + 3 < newest_; ++number) {
    if (has(number)) lasted_[slot(number)] = find_lasting(number);
  }
}

ALLOT_COMMON int demand_history::find_lasting(std::int64_t number) const {
  const auto at = [&](std::int64_t which) { return has(which) ? peaks_[slot(which)] : 0; };
  int most = 0;
  for (std::int64_t first = number - 3; first <= number; ++first)
    most = std::max(most, std::min({at(first), at(first + 1), at(first + 2), at(first + 3)}));
  return most;
}

ALLOT_COMMON int demand_history::without_spike(std::int64_t number) const {
  const int peak = peak_of(number).value_or(0);
  const int lasted = lasting(number);
  return peak - lasted > lasted / 2 ? lasted : peak;
}

ALLOT_COMMON std::optional<int> demand_history::by_days(std::int64_t number) const {
  const std::int64_t then = earlier(number, day);
  if (!has(then)) return std::nullopt;
  const int last = peaks_[slot(then)];
  const int second = peak_of(then - day).value_or(0);
  const int third = has(then - 2 * day) ? peaks_[slot(then - 2 * day)]
                                        : std::max(without_spike(then), without_spike(then - day));
  return std::clamp(third, std::min(last, second), std::max(last, second));
}

ALLOT_COMMON std::optional<int> demand_history::by_week(std::int64_t number) const {
  const std::int64_t then = earlier(number, week);
  if (!trusts_week() || !has(then)) return std::nullopt;
  return std::clamp(by_days(number).value_or(0), without_spike(then), peaks_[slot(then)]);
}

ALLOT_COMMON std::optional<int> demand_history::usual(instant time) const {
  if (const std::optional<int> weekly = by_week(time / bin)) return weekly;
  const std::int64_t then = earlier(time / bin, day);
  if (!has(then)) return std::nullopt;
  if (!has(then - day)) return without_spike(then);
  return std::min(peaks_[slot(then)], peaks_[slot(then - day)]);
}

ALLOT_COMMON int demand_history::likely_peak(instant time, int level) const {
  const std::optional<int> guess = by_pattern(time / bin);
  if (!guess) return std::max(highest_lasting_, level);
  return *guess + std::max(0, level - by_pattern(newest_).value_or(level)) + surprise_ * 2 / 3;
}

ALLOT_COMMON instant demand_history::may_pass(int gpus, instant from, instant until,
                                              int level) const {
  const int room =
      gpus - std::max(0, level - by_pattern(newest_).value_or(level)) - surprise_ * 2 / 3;
  std::int64_t number = from / bin;
  const std::int64_t end = std::min(until / bin, std::max(number, newest_) + week);
  for (; number <= end; ++number) {
    // No guess is above the peak of a week before, where that is the guide.
    const std::int64_t then = earlier(number, week);
    if (trusts_week() && has(then) && peaks_[slot(then)] <= room) continue;
    const std::optional<int> guess = by_pattern(number);
    if (guess ? *guess > room : std::max(highest_lasting_, level) > gpus)
      return std::max(from, instant{number * bin});
    if (!trusts_week() && number >= std::max(from / bin, newest_) + day) break;
  }
  return never;
}
#endif

}  // namespace allot
