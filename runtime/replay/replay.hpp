#pragma once

#include <string>
#include <vector>

#include "schedulers/simulation.hpp"

namespace allot::runtime {

struct result {
  std::string policy{};
  sim::schedule schedule{};
  sim::figures figures{};
};

/// Replays the workload through each policy, in parallel.
[[nodiscard]] std::vector<result> run_policies(const std::vector<std::string>& policies,
                                               const config& setup, const workload& load);

}  // namespace allot::runtime
