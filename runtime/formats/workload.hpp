#pragma once

#include <allot/runtime/fields.hpp>
#include <allot/sim/workload.hpp>

namespace allot::runtime {

using task = sim::task<fields>;
using job_change = sim::job_change<fields>;
using workload = sim::workload<fields>;

[[nodiscard]] inline double gpu_hours_of(const task& job) {
  return job.request.gpus * to_hours(job.length);
}

/// Some jobs, and the work that they ask for.
struct job_tally {
  std::size_t jobs = 0;
  double gpu_hours = 0;

  void add(double job_gpu_hours) {
    ++jobs;
    gpu_hours += job_gpu_hours;
  }
};

}  // namespace allot::runtime
