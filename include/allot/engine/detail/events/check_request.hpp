#pragma once

#include <allot/core/job.hpp>
#include <allot/core/resources.hpp>
#include <allot/parts/account_tree.hpp>
#include <cmath>

namespace allot::detail {

/// Whether a request makes sense, on any cluster and under any policies.
status check_request(const auto& job) {
  const auto invalid = [](std::initializer_list<std::string_view> message) {
    return status{error_code::invalid, join(message)};
  };
  if (job.id >= first_service_id) return invalid({"a job's id must be below 2^63"});
  if (job.gpus < 1) return invalid({"a job needs at least 1 GPU, not ", std::to_string(job.gpus)});
  if (job.nodes < 0 || (job.nodes > 0 && job.gpus % job.nodes != 0)) {
    return invalid(
        {counted(job.gpus, "GPU"), " cannot be spread evenly over ", counted(job.nodes, "node")});
  }
  if (!(job.priority > 0) || std::isinf(job.priority)) {
    return invalid({"priority must be a positive number, not ", number(job.priority)});
  }
  if (!in_range(job.min_runtime.value_or(duration{})) ||
      !in_range(job.estimate.value_or(duration{})) ||
      !in_range(job.time_limit.value_or(duration{}))) {
    return invalid({"min_runtime, estimate and time_limit must be from 0 to 2^48 ms"});
  }
  if (!is_amount(job.cpus / job.gpus) || !is_amount(job.memory_gib / job.gpus)) {
    return invalid({"cpus and memory_gib must be from 0 to 1,000,000 for each GPU, not ",
                    number(is_amount(job.cpus / job.gpus) ? job.memory_gib : job.cpus)});
  }
  return account_tree::check(job.account);
}

}  // namespace allot::detail
