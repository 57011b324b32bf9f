#pragma once

#include <allot/sim/figures.hpp>
#include <array>

#include "formats/scenario.hpp"
#include "study/report/charts.hpp"

namespace allot::runtime {

/// How much is known of a schedule. Each level includes those before it.
enum class knowledge {
  times,     ///< when each job came, began and ended
  capacity,  ///< that the cluster held these jobs and nothing else
  all,       ///< all that a replay shows
};

/// The jobs that a replay took to be resumable unasked, and those of them that it interrupted.
struct resumable_assumption {
  job_tally assumed{};
  job_tally interrupted{};
};

/// What sets the work that one column ran apart from another's.
struct admitted_work {
  /// The jobs that were rejected, or have no observed start, and a hash of their positions.
  job_tally left_out{};
  std::size_t left_out_digest = 0;
  /// Some of them ask for more than the longest minimum runtime.
  bool over_max_min_runtime = false;
  std::optional<instant> until{};
  /// The sum of the levels of the services' demand, and a hash of their curves.
  std::int64_t demand = 0;
  std::size_t demand_digest = 0;

  [[nodiscard]] bool is_same_as(const admitted_work& other) const {
    return left_out_digest == other.left_out_digest && until == other.until &&
           demand_digest == other.demand_digest;
  }
};

/// One column of a comparison: a replay, or what really happened.
struct column_result {
  std::string policy{};
  /// Those that differ between the columns.
  std::vector<setting> settings{};
  knowledge knows = knowledge::all;
  /// The cluster's size, and the most that jobs were observed to hold.
  int gpus = 0;
  std::int64_t observed_peak = 0;
  instant end{};
  admitted_work work{};
  sim::figures figures{};
  resumable_assumption resumable{};
  /// It repeats the column before it, as if the jobs that do not say could all checkpoint.
  bool all_checkpoint = false;
  /// Only of what really happened: how each job ended, and how many ended in each way. `completed`
  /// leaves out those that were cut short, which a replay runs to the same length and completes.
  std::vector<job_outcome> outcomes{};
  std::array<int, outcome_names.size()> outcome_counts{};
  /// Lines for the user.
  std::vector<std::string> warnings{};
  /// Empty unless a report is wanted.
  charts drawn{};

  [[nodiscard]] bool is_observed() const { return knows != knowledge::all; }

  /// Unique within its comparison.
  [[nodiscard]] std::string name() const {
    if (all_checkpoint) return policy + " if all checkpointed";
    return settings.empty() ? policy : policy + " " + settings_text(settings);
  }
};

/// One job list's results, side by side.
struct comparison {
  job_tally work{};
  bool has_services = false;
  /// Never empty. What really happened comes last.
  std::vector<column_result> columns{};
  /// What a reader must know to trust the columns.
  std::vector<std::string> notes{};
  /// What an imported scenario infers or assumes.
  std::vector<std::string> assumptions{};
  /// When time 0 was. With no zone it is a reading of the history's own clock, taken as UTC.
  std::optional<timestamp> start{};
};

}  // namespace allot::runtime
