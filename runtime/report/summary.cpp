#include "report/summary.hpp"

#include <fmt/core.h>

#include <cmath>

#include "report/figure_list.hpp"

namespace allot::runtime {
namespace {

/// A figure that a sentence may name, if it changes by `least` and by `part` of its size.
struct talking_point {
  std::string_view key;
  std::string_view phrase;
  double least = 0;
  double part = 0;
};

/// The most important first.
constexpr auto talking_points = std::to_array<talking_point>({
    {"rejected", "rejected jobs", 1},
    {"unmet_share", "unmet realtime demand", 0.001},
    {"delivered", "owed GPU time delivered", 0.01},
    {"fill", "fill", 0.01},
    {"wait_p90_s", "the 90th-percentile wait", 60, 0.1},
    {"debug_wait_p90_s", "short jobs' 90th-percentile wait", 60, 0.1},
    {"wide_wait_p90_s", "wide jobs' 90th-percentile wait", 60, 0.1},
    {"preemptions", "preemptions", 1, 0.1},
    {"completed", "completed jobs", 1, 0.01},
    {"wait_p50_s", "the median wait", 60, 0.1},
    {"service_idle_gpu_hours", "services' idle GPU-hours", 1, 0.1},
    {"value", "priority-weighted work", 1, 0.02},
});

/// Such as `a, b and c`.
std::string listed_in_words(std::span<const std::string> parts) {
  std::string text;
  for (std::size_t at = 0; at < parts.size(); ++at) {
    if (at > 0) text += at + 1 < parts.size() ? ", " : " and ";
    text += parts[at];
  }
  return text;
}

std::string contrast(const column_result& subject, const column_result& other) {
  constexpr std::size_t most_named = 3;
  std::vector<std::string> gains;
  std::vector<std::string> costs;
  for (const talking_point& point : talking_points) {
    const auto& figure = *std::find_if(cluster_figures.begin(), cluster_figures.end(),
                                       [&](const auto& next) { return next.key == point.key; });
    const std::optional<double> from = figure.of(other.figures, other);
    const std::optional<double> to = figure.of(subject.figures, subject);
    if (!from || !to) continue;
    if (std::abs(*to - *from) < std::max(point.least, point.part * std::max(*from, *to))) continue;
    std::vector<std::string>& side =
        (*to > *from) == (figure.aim == better::higher) ? gains : costs;
    if (side.size() == most_named) continue;
    side.push_back(fmt::format("{} {} from {} to {}", *to > *from ? "raises" : "cuts", point.phrase,
                               figure.show(from), figure.show(to)));
  }
  std::string changes = listed_in_words(gains);
  if (!gains.empty() && !costs.empty()) changes += "; but it ";
  changes += listed_in_words(costs);
  return fmt::format("Against {}, {} {}.",
                     other.is_observed() ? "what really happened" : short_name(other),
                     short_name(subject), changes.empty() ? "changes little" : changes);
}

std::string described(const column_result& only, std::size_t jobs) {
  const sim::figures& got = only.figures;
  if (got.jobs == 0) return fmt::format("No job ran under {}.", short_name(only));
  std::vector<std::string> parts{
      fmt::format("completes {} of {}", as_count(got.completed), jobs_text(jobs))};
  if (got.fill) parts.push_back("keeps " + as_percent(got.fill) + " of the wanted GPUs at work");
  if (got.delivered) parts.push_back("delivers " + as_percent(got.delivered) + " of owed GPU time");
  if (got.wait_p90_s) parts.push_back("has a 90th-percentile wait of " + as_wait(got.wait_p90_s));
  return fmt::format("{} {}.", short_name(only), listed_in_words(parts));
}

std::string assumption_text(const comparison& done) {
  job_tally assumed;
  std::vector<std::string> interrupted;
  for (const column_result& column : done.columns) {
    const resumable_assumption& own = column.resumable;
    if (own.assumed.jobs > assumed.jobs) assumed = own.assumed;
    if (own.interrupted.jobs == 0) continue;
    interrupted.push_back(fmt::format("{} interrupts {} ({} GPU-hours)", short_name(column),
                                      as_count(static_cast<double>(own.interrupted.jobs)),
                                      as_amount(own.interrupted.gpu_hours)));
  }
  if (assumed.jobs == 0) return "";
  return fmt::format(
      "The job list does not say whether {} ({} of its {} GPU-hours) can checkpoint, so the replay "
      "assumes that they can. Of these, {}. To say, give the list a resumable column; to assume "
      "the opposite, set workload.resumable=false.",
      jobs_text(assumed.jobs), as_amount(assumed.gpu_hours), as_amount(done.work.gpu_hours),
      interrupted.empty() ? "none is interrupted" : listed_in_words(interrupted));
}

}  // namespace

std::string jobs_text(std::size_t count) {
  return as_count(static_cast<double>(count)) + (count == 1 ? " job" : " jobs");
}

std::string short_name(const column_result& column) {
  std::string name = column.policy;
  for (const setting& next : column.settings) {
    std::string_view key = next.key;
    for (const std::string_view section : {"time_slice.", "placement.", "workload."}) {
      if (key.starts_with(section)) key.remove_prefix(section.size());
    }
    name += fmt::format(" {}={}", key, next.value);
  }
  return name;
}

std::vector<std::string> differences(const comparison& done) {
  const column_result& first = done.columns[0];
  if (done.columns.size() == 1) return {described(first, done.work.jobs)};
  std::vector<std::string> sentences;
  for (const column_result& other : std::span{done.columns}.subspan(1)) {
    sentences.insert(other.is_observed() ? sentences.begin() : sentences.end(),
                     contrast(first, other));
  }
  return sentences;
}

std::vector<std::string> caveats(const comparison& done) {
  std::vector<std::string> all = done.notes;
  if (std::string assumption = assumption_text(done); !assumption.empty()) {
    all.push_back(std::move(assumption));
  }
  return all;
}

}  // namespace allot::runtime
