#include "study/report/summary.hpp"

#include <fmt/format.h>

#include <map>

#include "study/report/ranking.hpp"

namespace allot::runtime {
namespace {

using column_list = std::vector<const column_result*>;

/// Such as `a, b and c`.
std::string listed_in_words(std::span<const std::string> parts) {
  if (parts.size() < 2) return parts.empty() ? "" : parts[0];
  return fmt::format("{} and {}", fmt::join(parts.first(parts.size() - 1), ", "), parts.back());
}

/// Such as ` (backfill: 95.8%)`, if one of `others` does better than `base` on this point.
std::string nearer_rival_text(const talking_point& point, const column_result& base,
                              const column_list& others) {
  const column_result* best = &base;
  for (const column_result* other : others) {
    if (point.verdict(*other, *best) > 0) best = other;
  }
  if (best == &base) return "";
  const auto& figure = point.measure();
  return fmt::format(" ({}: {})", best->policy, figure.show(figure.of(best->figures, *best)));
}

/// What `subject` does better than `base` and what it does worse, the weightier side first.
std::string changes_text(const column_result& subject, const column_result& base,
                         const column_list& other_baselines = {}) {
  constexpr std::size_t most_named = 3;
  std::vector<std::string> gains;
  std::vector<std::string> costs;
  for (const talking_point& point : talking_points()) {
    const int verdict = point.verdict(subject, base);
    std::vector<std::string>& side = verdict > 0 ? gains : costs;
    if (verdict == 0 || side.size() == most_named) continue;
    const auto& figure = point.measure();
    const std::optional<double> from = figure.of(base.figures, base);
    const std::optional<double> to = figure.of(subject.figures, subject);
    side.push_back(fmt::format("{} {} from {} to {}{}", to > from ? "raises" : "cuts", point.phrase,
                               figure.show(from), figure.show(to),
                               verdict > 0 ? nearer_rival_text(point, base, other_baselines) : ""));
  }
  if (gains.empty() && costs.empty()) return "changes little";
  const bool leads = margin(subject, base) >= 0;
  return listed_in_words(leads ? gains : costs) +
         (gains.empty() || costs.empty() ? "" : "; but it ") +
         listed_in_words(leads ? costs : gains);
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

std::string contrast(const column_result& lead, const column_result& other) {
  if (other.policy == lead.policy) {
    return fmt::format("Going from{} to{}, {} {}.", swept_text(other), swept_text(lead),
                       lead.policy, changes_text(lead, other));
  }
  return fmt::format("Against {}, {} {}.", short_name(other), short_name(lead),
                     changes_text(lead, other));
}

/// Any replay lacks some causes of real waits, so each gain comes with what a baseline got.
std::string observed_contrast(const column_result& lead, const column_result& observed,
                              const column_list& baselines) {
  const auto clause = [](std::string_view verb, const column_result& column) {
    const std::size_t jobs = column.work.left_out.jobs;
    return jobs > 0 ? fmt::format(", which {} {}", verb, so_many(jobs, "job")) : "";
  };
  const std::string rejects = clause("rejects", lead);
  return fmt::format("Against what really happened{}, {}{}{} {}.",
                     clause("has no start for", observed), short_name(lead), rejects,
                     rejects.empty() ? "" : ",", changes_text(lead, observed, baselines));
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
  if (most.all_checkpoint) {
    return fmt::format(
        "The history does not say whether {} with {} GPU-hours can checkpoint, so the replays "
        "assume that they cannot. The column \"{}\" is a what-if in which they can, and it "
        "interrupts {} of them. Give the job list a resumable column to say which can.",
        so_many(assumed.jobs, "job"), as_amount(assumed.gpu_hours), short_name(most),
        interrupted.jobs > 0 ? as_count(static_cast<double>(interrupted.jobs)) : "none");
  }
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

/// The names of the first few.
std::string names_text(const column_list& columns) {
  constexpr std::size_t most_named = 5;
  std::vector<std::string> names;
  for (const column_result* column : columns) names.push_back(short_name(*column));
  std::ranges::sort(names);
  if (names.size() > most_named) {
    names[most_named - 1] = so_many(names.size() - most_named + 1, "other column");
    names.resize(most_named);
  }
  return listed_in_words(names);
}

/// How the work differs from the fullest replay's, and how to make it the same.
std::pair<std::string, std::string> difference_in(const admitted_work& work,
                                                  const admitted_work& fullest) {
  if (work.until != fullest.until) {
    return {"ended sooner", "give every column the same until"};
  }
  if (work.left_out_digest == fullest.left_out_digest) {
    return {"had other demand from services", "give every column the same demand and max_gpus"};
  }
  return {fmt::format("rejected {} with {} GPU-hours", so_many(work.left_out.jobs, "job"),
                      as_amount(work.left_out.gpu_hours)),
          work.over_max_min_runtime
              ? "add --set workload.cap_min_runtime=true, which shortens those jobs' protection "
                "instead"
              : "lift the limit that rejects those jobs, or take them off the job list; stderr "
                "names them"};
}

std::vector<std::string> unranked_notes(const column_list& unranked, const column_result& fullest) {
  std::map<std::string, std::map<std::string, column_list>> by_remedy;
  for (const column_result* column : unranked) {
    const auto [reason, remedy] = difference_in(column->work, fullest.work);
    by_remedy[remedy][reason].push_back(column);
  }
  std::vector<std::string> notes;
  for (const auto& [remedy, by_reason] : by_remedy) {
    std::vector<std::string> parts;
    for (const auto& [reason, columns] : by_reason) {
      parts.push_back(names_text(columns) + " " + reason);
    }
    notes.push_back(fmt::format(
        "Columns that ran different work are not ranked, since less work makes the rest look "
        "better: {}. To compare fairly, {}.",
        fmt::join(parts, "; "), remedy));
  }
  return notes;
}

/// Puts a comparison into words, each column once.
class summary_writer {
 public:
  explicit summary_writer(const comparison& done) : done_{done} {
    const column_result& fullest = fullest_replay(done);
    column_list baselines;
    for (const column_result& column : done.columns) {
      if (column.is_observed() || column.all_checkpoint) continue;
      if (!is_ranked(column, fullest)) {
        unranked_.push_back(&column);
      } else {
        (is_baseline(column) ? baselines : ranked_).push_back(&column);
      }
    }
    sort_strongest_first(ranked_);
    sort_strongest_first(baselines);
    ranked_.insert(ranked_.end(), baselines.begin(), baselines.end());
    made_.unranked = unranked_notes(unranked_, fullest);
  }

  [[nodiscard]] summary write() && {
    const column_result& lead = *ranked_[0];
    made_.featured.push_back(position_of(lead));
    add_rival(lead);
    add_weakest_setting(lead);
    if (made_.headline.empty()) {
      made_.headline.push_back(
          (unranked_.empty() ? "" : "No other column ran the same work, so none is ranked. ") +
          described(lead, done_.work.jobs));
    }
    add_observed(lead);
    add_what_if();
    for (const column_result* other : ranked_) {
      if (std::ranges::count(made_.featured, position_of(*other)) > 0) continue;
      made_.others.push_back(contrast(lead, *other));
    }
    return std::move(made_);
  }

 private:
  [[nodiscard]] std::size_t position_of(const column_result& column) const {
    return static_cast<std::size_t>(&column - done_.columns.data());
  }

  void feature(const column_result& column, std::string sentence) {
    made_.featured.push_back(position_of(column));
    made_.headline.push_back(std::move(sentence));
  }

  /// The other baselines with the same settings, or with none, the other policies; strongest first.
  [[nodiscard]] column_list rivals_of(const column_result& lead) const {
    column_list rivals;
    std::ranges::copy_if(ranked_, std::back_inserter(rivals), [&](const column_result* other) {
      return other->policy != lead.policy && swept_text(*other) == swept_text(lead);
    });
    const auto is_plain = [](const column_result* other) { return is_baseline(*other); };
    if (std::ranges::any_of(rivals, is_plain)) std::erase_if(rivals, std::not_fn(is_plain));
    sort_strongest_first(rivals);
    return rivals;
  }

  void add_rival(const column_result& lead) {
    const column_list rivals = rivals_of(lead);
    if (rivals.empty()) return;
    const column_result& rival = *rivals[0];
    if (!is_baseline(rival) || rivals.size() == 1) return feature(rival, contrast(lead, rival));
    feature(rival, fmt::format("Against {}, the strongest {}baseline here, {} {}.",
                               short_name(rival), is_baseline(lead) ? "other " : "",
                               short_name(lead), changes_text(lead, rival, rivals)));
  }

  void add_weakest_setting(const column_result& lead) {
    const column_result& weakest =
        **std::ranges::find(ranked_.rbegin(), ranked_.rend(), lead.policy, &column_result::policy);
    if (&weakest == &lead) return;
    const std::string best =
        margin(lead, weakest) > 0 ? "Overall," + swept_text(lead) + " does best. " : "";
    feature(weakest, best + contrast(lead, weakest));
  }

  void add_observed(const column_result& lead) {
    const column_result& last = done_.columns.back();
    // In a sweep of `until`, it may cover other days.
    if (!last.is_observed() || last.work.until != lead.work.until) return;
    feature(last, observed_contrast(lead, last, rivals_of(lead)));
  }

  void add_what_if() {
    for (std::size_t at = 1; at < done_.columns.size(); ++at) {
      const column_result& column = done_.columns[at];
      if (!column.all_checkpoint) continue;
      made_.headline.push_back(fmt::format("If all jobs checkpointed, {} {}.", column.policy,
                                           changes_text(column, done_.columns[at - 1])));
    }
  }

  const comparison& done_;
  /// The strongest first, and baselines after the others.
  column_list ranked_;
  column_list unranked_;
  summary made_;
};

}  // namespace

std::string short_name(const column_result& column) {
  return column.settings.empty() ? column.name() : column.policy + swept_text(column);
}

summary summary_of(const comparison& done) {
  summary made = summary_writer{done}.write();
  const auto is_idle = [](const column_result& column) { return column.figures.jobs == 0; };
  if (!done.has_services && std::ranges::all_of(done.columns, is_idle)) {
    return {.headline = {"No job ran."}, .featured = std::move(made.featured)};
  }
  return made;
}

std::vector<std::string> caveats(const comparison& done) {
  std::vector<std::string> all = done.assumptions;
  all.insert(all.end(), done.notes.begin(), done.notes.end());
  if (std::string assumption = assumption_text(done); !assumption.empty()) {
    all.push_back(std::move(assumption));
  }
  const auto kills = [](const column_result& column) { return column.figures.killed > 0; };
  if (done.columns.size() > 1 && std::ranges::any_of(done.columns, kills)) {
    all.emplace_back(
        "A killed job is not submitted again, so a column that kills jobs has less work left, and "
        "its waits look better for it.");
  }
  return all;
}

}  // namespace allot::runtime
