#include "study/report/gpu_curve.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

namespace allot::runtime {
namespace {

duration next_round_step(duration step) {
  constexpr std::array round{5, 15, 30, 60, 300, 900, 1800, 3600, 7200, 21'600, 43'200, 86'400};
  const auto* const longer = std::ranges::upper_bound(round, to_seconds(step));
  return longer == round.end() ? 2 * step : std::chrono::seconds{*longer};
}

/// Writes a curve from left to right.
class curve_writer {
 public:
  curve_writer(instant end, duration step) : end_{end}, made_{.step = step} {}

  /// The level has been `gpus` since the last call.
  void hold(instant until, double gpus) {
    const duration step = made_.step;
    for (until = std::min(until, end_); now_ < until;) {
      const instant opened = now_ - now_ % step;
      if (const std::int64_t whole = (until - now_) / step; now_ == opened && whole > 0) {
        add(whole, gpus);
        now_ += whole * step;
        continue;
      }
      const instant closes = std::min(opened + step, end_);
      gpu_seconds_ += gpus * to_seconds(std::min(until, closes) - now_);
      now_ = std::min(until, closes);
      if (now_ == closes) add(1, std::exchange(gpu_seconds_, 0) / to_seconds(closes - opened));
    }
  }

  [[nodiscard]] gpu_curve& made() { return made_; }

 private:
  void add(std::int64_t steps, double gpus) {
    const std::int64_t thousandths = std::llround(gpus * 1000);
    if (made_.pieces.empty() || made_.pieces.back().thousandths != thousandths) {
      made_.pieces.push_back({0, thousandths});
    }
    made_.pieces.back().steps += steps;
  }

  instant end_;
  gpu_curve made_;
  instant now_{};
  /// Of the step that is open.
  double gpu_seconds_ = 0;
};

}  // namespace

gpu_curve curve_of(sim::detail::level& gpus, instant end, std::size_t room, double most) {
  std::vector<std::pair<instant, double>> held_until;
  gpus.each([&](instant from, instant until, std::int64_t count) {
    if (held_until.empty()) held_until.emplace_back(from, 0);
    held_until.emplace_back(until, std::min(static_cast<double>(count), most));
  });
  held_until.emplace_back(end, 0);
  for (duration step = std::chrono::seconds{1};; step = next_round_step(step)) {
    curve_writer writer{end, step};
    const auto fits = [&] { return writer.made().pieces.size() <= std::max<std::size_t>(room, 1); };
    for (auto next = held_until.begin(); next != held_until.end() && fits(); ++next) {
      writer.hold(next->first, next->second);
    }
    if (fits()) return std::move(writer.made());
  }
}

}  // namespace allot::runtime
