#include "study/report/summary.hpp"

#include <fmt/format.h>

#include <cmath>

#include "study/report/figure_list.hpp"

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
    {"killed", "killed jobs", 1},
    {"rejected", "rejected jobs", 1},
    {"lost_gpu_hours", "lost GPU-hours", 1, 0.1},
    {"unmet_share", "unmet realtime demand", 0.001},
    {"delivered", "owed GPU time delivered", 0.01},
    {"fill", "fill", 0.01},
    {"goodput", "goodput", 0.02},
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
  if (parts.size() < 2) return parts.empty() ? "" : parts[0];
  return fmt::format("{} and {}", fmt::join(parts.first(parts.size() - 1), ", "), parts.back());
}

/// What `subject` does better than `base`, and then what it does worse.
std::string changes_text(const column_result& subject, const column_result& base) {
  constexpr std::size_t most_named = 3;
  std::vector<std::string> gains;
  std::vector<std::string> costs;
  for (const talking_point& point : talking_points) {
    const auto& figure =
        *std::ranges::find(cluster_figures, point.key, &runtime::figure<sim::figures>::key);
    const std::optional<double> from = figure.of(base.figures, base);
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
  return changes.empty() ? "changes little" : changes;
}

std::string swept_text(const column_result& column) {
  std::string text;
  for (const setting& next : column.settings) {
    std::string_view key = next.key;
    for (const std::string_view section : {"time_slice.", "placement.", "workload."}) {
      if (key.starts_with(section)) key.remove_prefix(section.size());
    }
    text += fmt::format(" {}={}", key, next.value);
  }
  return text;
}

std::string contrast(const column_result& first, const column_result& other) {
  if (other.policy == first.policy) {
    return fmt::format("Going from{} to{}, {} {}.", swept_text(first), swept_text(other),
                       first.policy, changes_text(other, first));
  }
  return fmt::format("Against {}, {} {}.",
                     other.is_observed() ? "what really happened" : short_name(other),
                     short_name(first), changes_text(first, other));
}

std::string described(const column_result& only, std::size_t jobs) {
  const sim::figures& got = only.figures;
  if (got.jobs == 0) return fmt::format("No job ran under {}.", short_name(only));
  std::vector<std::string> parts{
      fmt::format("completes {} of {}", as_count(got.completed), so_many(jobs, "job"))};
  if (got.killed > 0) parts.push_back("kills " + as_count(got.killed));
  if (got.lost_gpu_hours > 0) {
    parts.push_back("loses " + as_amount(got.lost_gpu_hours) + " GPU-hours of work");
  }
  if (got.fill) parts.push_back("keeps " + as_percent(got.fill) + " of the wanted GPUs at work");
  if (got.delivered) parts.push_back("delivers " + as_percent(got.delivered) + " of owed GPU time");
  if (got.wait_p90_s) parts.push_back("has a 90th-percentile wait of " + as_wait(got.wait_p90_s));
  return fmt::format("{} {}.", short_name(only), listed_in_words(parts));
}

std::string assumption_text(const comparison& done) {
  const column_result& most = *std::ranges::max_element(done.columns, {}, [](const auto& column) {
    return std::pair{column.resumable.interrupted.gpu_hours, column.resumable.assumed.jobs};
  });
  const auto& [assumed, interrupted] = most.resumable;
  if (assumed.jobs == 0) return "";
  const std::string outcome =
      interrupted.jobs == 0
          ? "none is interrupted"
          : fmt::format("{} interrupts {}{} with {} GPU-hours", short_name(most),
                        done.columns.size() > 1 ? "the most: " : "",
                        so_many(interrupted.jobs, "job"), as_amount(interrupted.gpu_hours));
  const std::string of_all =
      assumed.jobs < done.work.jobs ? " of the " + as_amount(done.work.gpu_hours) : "";
  return fmt::format(
      "The replay assumes that {} with {}{} GPU-hours can checkpoint, since the job list "
      "does not say. Of those, {}. Give the list a resumable column, or assume the opposite with "
      "workload.resumable=false.",
      so_many(assumed.jobs, "job"), as_amount(assumed.gpu_hours), of_all, outcome);
}

/// Of the other replays, the strongest baseline or else the first. 0 if there is none.
std::size_t rival_replay(const std::vector<column_result>& columns) {
  for (const std::string_view baseline : {"fair-tree", "backfill"}) {
    for (std::size_t at = 1; at < columns.size(); ++at) {
      if (columns[at].policy == baseline) return at;
    }
  }
  return columns[1].is_observed() ? 0 : 1;
}

}  // namespace

std::string short_name(const column_result& column) { return column.policy + swept_text(column); }

std::size_t counterpart(const comparison& done) {
  const std::vector<column_result>& columns = done.columns;
  std::size_t last_alike = 0;
  while (last_alike + 1 < columns.size() && columns[last_alike + 1].policy == columns[0].policy) {
    ++last_alike;
  }
  if (last_alike > 0 || columns.size() == 1) return last_alike;
  return columns.back().is_observed() ? columns.size() - 1 : rival_replay(columns);
}

std::vector<std::string> differences(const comparison& done) {
  const column_result& first = done.columns[0];
  const auto is_idle = [](const column_result& column) { return column.figures.jobs == 0; };
  if (!done.has_services && std::ranges::all_of(done.columns, is_idle)) {
    return {"No job ran."};
  }
  if (done.columns.size() == 1) return {described(first, done.work.jobs)};
  const std::size_t lead = counterpart(done);
  // Any replay may beat what really happened, so only another one shows what the policy adds.
  const std::size_t rival = done.columns[lead].is_observed() ? rival_replay(done.columns) : 0;
  std::vector<std::string> sentences{contrast(first, done.columns[lead])};
  if (rival > 0) sentences[0] += " " + contrast(first, done.columns[rival]);
  for (std::size_t at = 1; at < done.columns.size(); ++at) {
    if (at != lead && at != rival) sentences.push_back(contrast(first, done.columns[at]));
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
