#pragma once

#include <algorithm>
#include <allot/core/time.hpp>
#include <range/v3/view/sliding.hpp>
#include <vector>

namespace allot::sim::detail {

/// A number of GPUs over time, built from stretches.
class level {
 public:
  void add(instant from, instant until, int gpus) {
    if (from >= until) return;
    changes_.push_back({from, gpus});
    changes_.push_back({until, -gpus});
  }

  void add(const level& other) {
    changes_.insert(changes_.end(), other.changes_.begin(), other.changes_.end());
  }

  /// Calls `visit(from, until, gpus)` in order, wherever any stretch has begun and not all have
  /// ended.
  void each(auto visit) {
    std::sort(changes_.begin(), changes_.end(),
              [](const change& left, const change& right) { return left.at < right.at; });
    std::int64_t gpus = 0;
    for (const auto pair : changes_ | ranges::views::sliding(2)) {
      gpus += pair[0].by;
      if (pair[1].at > pair[0].at) visit(pair[0].at, pair[1].at, gpus);
    }
  }

  /// The GPU-hours of `value(gpus)` over those times.
  [[nodiscard]] double integral(auto value) {
    double total = 0;
    each([&](instant from, instant until, std::int64_t gpus) {
      total += value(static_cast<double>(gpus)) * to_hours(until - from);
    });
    return total;
  }

  [[nodiscard]] double integral() {
    return integral([](double gpus) { return gpus; });
  }

  [[nodiscard]] double integral_up_to(double most) {
    return integral([most](double gpus) { return std::min(gpus, most); });
  }

 private:
  struct change {
    instant at{};
    int by = 0;
  };

  std::vector<change> changes_;
};

}  // namespace allot::sim::detail
