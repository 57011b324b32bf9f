#pragma once

#include <allot/core/job.hpp>
#include <allot/parts/account_tree.hpp>
#include <cmath>

namespace allot::detail {

/// Whether a request makes sense, on any cluster and under any policies.
template <class Data>
status check_request(const job<Data>& request) {
  const auto invalid = [](std::string message) {
    return status{error_code::invalid, std::move(message)};
  };
  if (request.id >= first_service_id) return invalid("a job's id must be below 2^63");
  if (request.gpus < 1) {
    return invalid("a job needs at least 1 GPU, not " + std::to_string(request.gpus));
  }
  if (request.nodes < 0 || (request.nodes > 0 && request.gpus % request.nodes != 0)) {
    return invalid(counted(request.gpus, "GPU") + " cannot be spread evenly over " +
                   counted(request.nodes, "node"));
  }
  if (!(request.priority > 0) || std::isinf(request.priority)) {
    return invalid("priority must be a positive number, not " + number(request.priority));
  }
  if (!in_range(request.min_runtime.value_or(duration{})) ||
      !in_range(request.estimate.value_or(duration{}))) {
    return invalid("min_runtime and estimate must be from 0 to 2^48 ms");
  }
  return account_tree::check(request.account);
}

}  // namespace allot::detail
