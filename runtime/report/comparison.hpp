#pragma once

#include <allot/sim/figures.hpp>

#include "formats/setting.hpp"
#include "report/charts.hpp"

namespace allot::runtime {

/// How much is known of a schedule. Each level includes those before it.
enum class knowledge {
  times,     ///< when each job came, began and ended
  capacity,  ///< that the cluster held these jobs and nothing else
  all,       ///< all that a replay shows
};

/// Some jobs, and the work that they ask for.
struct job_tally {
  std::size_t jobs = 0;
  double gpu_hours = 0;

  void add(double job_gpu_hours) {
    ++jobs;
    gpu_hours += job_gpu_hours;
  }
};

/// The jobs that a replay took to be resumable unasked, and those of them that it interrupted.
struct resumable_assumption {
  job_tally assumed{};
  job_tally interrupted{};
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
  sim::figures figures{};
  resumable_assumption resumable{};
  /// Lines for the user.
  std::vector<std::string> rejections{};
  /// Empty unless a report is wanted.
  charts drawn{};

  [[nodiscard]] bool is_observed() const { return knows != knowledge::all; }

  /// Unique within its comparison.
  [[nodiscard]] std::string name() const {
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
};

}  // namespace allot::runtime
