#pragma once

#include <allot/sim/figures.hpp>
#include <array>

#include "formats/scenario.hpp"

namespace allot::runtime {

/// The waits of the jobs that have from `least_gpus` to twice as many, less one.
struct size_class {
  int least_gpus = 1;
  std::size_t jobs = 0;
  double wait_p50_s = 0;
  double wait_p90_s = 0;
};

/// A run whose account or size is not the one that its job was submitted with.
struct amended_run {
  std::size_t job = 0;
  /// As in the GPU map's rows.
  std::int64_t start = 0;
  std::string account{};
  int gpus = 0;
};

/// Neighbouring GPUs.
struct gpu_range {
  std::int64_t first = 0;
  std::int64_t count = 0;
};

/// A booking, and the GPUs that it covers.
struct booked_band {
  booking booked{};
  std::vector<gpu_range> ranges{};
};

/// Who held which GPUs when, in whole seconds. Where that is too much, it keeps only what covers a
/// point of a grid, with one point in every `seconds_apart` by `gpus_apart`.
struct gpu_map {
  std::int64_t seconds_apart = 1;
  std::int64_t gpus_apart = 1;
  /// Packed numbers. For each row: its kind plus 8 times its cause, the changes in its owner and
  /// its start, its length, its unfunded length, the number of its ranges of GPUs, and each range's
  /// first and count.
  std::string rows{};
  /// The jobs that those rows belong to, some more than once.
  std::vector<std::size_t> jobs{};
  std::vector<amended_run> amended{};
  std::vector<booked_band> bookings{};
};

/// What the report draws of one schedule.
struct charts {
  /// Each series has the mean number of GPUs in each step.
  duration step{};
  std::vector<double> jobs_asked{};
  std::vector<double> jobs_held{};
  std::vector<double> services_asked{};
  std::vector<double> services_held{};
  std::vector<double> scattered{};
  std::vector<size_class> waits{};
  gpu_map map{};
};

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
