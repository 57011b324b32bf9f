#pragma once

#include <allot/core/time.hpp>
#include <string>
#include <vector>

namespace allot::runtime {

/// The waits of the jobs that have from `least_gpus` to twice as many, less one.
struct size_class {
  int least_gpus = 1;
  std::size_t jobs = 0;
  double wait_p50_s = 0;
  double wait_p90_s = 0;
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

}  // namespace allot::runtime
