#include <algorithm>

#include "study/import/rates.hpp"

namespace allot::runtime {
namespace {

/// Fewer changes than this may be evenly spaced by chance.
constexpr std::size_t convincing_steps = 4;

/// Scrapes come a little early or late.
bool is_about(duration gap, duration step) { return std::chrono::abs(gap - step) * 5 <= step; }

std::size_t steps_of_about(const rate_series& series, duration step) {
  std::size_t count = 0;
  for (std::size_t at = 1; at < series.samples.size(); ++at) {
    count += is_about(series.samples[at].at - series.samples[at - 1].at, step) ? 1U : 0U;
  }
  return count;
}

/// The step of a series that shows by itself that it was sampled: a record of changes never
/// repeats its rate, and seldom keeps a beat.
std::optional<duration> own_step(const rate_series& series) {
  const std::size_t steps = series.samples.size() - 1;
  if (steps < 2) return std::nullopt;
  std::size_t repeats = 0;
  for (std::size_t at = 0; at < steps; ++at) {
    repeats += series.samples[at].rate == series.samples[at + 1].rate ? 1U : 0U;
  }
  const duration step = usual_step({&series, 1}).value();
  const std::size_t on_beat = steps_of_about(series, step);
  const bool is_sampled = repeats > 0 ? on_beat * 2 > steps || repeats * 2 > steps
                                      : steps >= convincing_steps && on_beat * 5 >= steps * 4;
  return is_sampled ? std::optional{step} : std::nullopt;
}

}  // namespace

std::optional<duration> usual_step(std::span<const rate_series> all) {
  std::vector<duration> steps;
  for (const rate_series& series : all) {
    for (std::size_t at = 1; at < series.samples.size(); ++at) {
      steps.push_back(series.samples[at].at - series.samples[at - 1].at);
    }
  }
  if (steps.empty()) return std::nullopt;
  const auto middle = steps.begin() + (std::ssize(steps) - 1) / 2;
  std::nth_element(steps.begin(), middle, steps.end());
  return *middle;
}

std::vector<std::optional<duration>> sampling_steps(const request_rates& rates, duration usual) {
  std::vector<std::optional<duration>> found(rates.series.size(), usual);
  if (rates.sampled_together) return found;
  std::ranges::transform(rates.series, found.begin(), own_step);

  // A series that is too short to tell goes by the others.
  std::size_t steps = 0;
  std::size_t on_beat = 0;
  for (const rate_series& series : rates.series) {
    steps += series.samples.size() - 1;
    on_beat += steps_of_about(series, usual);
  }
  if (steps < convincing_steps || on_beat * 5 < steps * 4) return found;
  for (std::size_t at = 0; at < found.size(); ++at) {
    const rate_series& series = rates.series[at];
    // One row at the very start is how a constant rate is written.
    const bool is_constant = series.samples.back().at == rates.from;
    if (!found[at] && !is_constant && steps_of_about(series, usual) + 1 == series.samples.size()) {
      found[at] = usual;
    }
  }
  return found;
}

}  // namespace allot::runtime
