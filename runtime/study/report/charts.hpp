#pragma once

#include <allot/core/booking.hpp>
#include <optional>
#include <string>
#include <vector>

#include "study/report/gpu_curve.hpp"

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

/// An account with all below it, judged as one against its own share.
struct account_chart {
  std::string account{};
  double share = 0;
  double owed_gpu_hours = 0;
  std::optional<double> wait_p90_s{};
  gpu_curve owed{};
  gpu_curve funded{};
  gpu_curve unfunded{};
  gpu_curve services{};
};

/// An unbroken time in which a service had fewer GPUs serving than it needed.
struct shortfall {
  instant start{};
  instant end{};
  int most_gpus = 0;
  double gpu_hours = 0;
};

struct service_chart {
  gpu_curve asked{};
  gpu_curve serving{};
  gpu_curve warming{};
  double asked_gpu_hours = 0;
  double held_gpu_hours = 0;
  double unmet_gpu_hours = 0;
  std::size_t shortfalls = 0;
  /// In order of time: all of them, or as many of the largest as there is room for.
  std::vector<shortfall> marked{};
};

/// What the report draws of one schedule.
struct charts {
  gpu_curve jobs_asked{};
  /// By jobs and services.
  gpu_curve held{};
  gpu_curve scattered{};
  std::vector<account_chart> accounts{};
  std::vector<service_chart> services{};
  std::vector<size_class> waits{};
  gpu_map map{};
};

}  // namespace allot::runtime
