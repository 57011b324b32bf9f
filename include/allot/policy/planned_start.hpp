#pragma once

#include <allot/core/block.hpp>
#include <allot/core/time.hpp>

namespace allot {

/// When and where the planner means to start a job. Only the present is binding.
struct planned_start {
  job_id job = 0;
  instant start{};
  instant end{};
  block gpus{};

  void persist(auto& archive) { archive(job, start, end, gpus); }
};

}  // namespace allot
