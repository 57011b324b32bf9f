#pragma once

#include <algorithm>
#include <allot/core/time.hpp>
#include <vector>

namespace allot {

/// From `at` on, a service's requests need this many GPUs.
struct demand_point {
  instant at{};
  int gpus = 0;
};

/// Demand that is known ahead. It is 0 before the first point, and each level holds until the next.
struct demand_curve {
  /// In order of time.
  std::vector<demand_point> points{};
  /// If not 0, the curve repeats with this period, and its last level runs into the next period.
  duration repeat{};

  [[nodiscard]] int at(instant time) const {
    const auto next = after(time);
    if (next != points.begin()) return (next - 1)->gpus;
    return repeats() && time >= repeat ? points.back().gpus : 0;
  }

  /// The time of the first point after `time`, or `never`.
  [[nodiscard]] instant next_change(instant time) const {
    const instant period = repeats() ? time - time % repeat : instant{};
    if (const auto next = after(time); next != points.end()) return period + next->at;
    return repeats() ? period + repeat + points.front().at : never;
  }

  [[nodiscard]] int peak() const {
    int most = 0;
    for (const demand_point& point : points) most = std::max(most, point.gpus);
    return most;
  }

 private:
  [[nodiscard]] bool repeats() const { return repeat > duration::zero() && !points.empty(); }

  [[nodiscard]] std::vector<demand_point>::const_iterator after(instant time) const {
    const instant phase = repeats() ? time % repeat : time;
    return std::partition_point(points.begin(), points.end(),
                                [phase](const demand_point& point) { return point.at <= phase; });
  }
};

}  // namespace allot
