#pragma once

#include <optional>
#include <string>
#include <vector>

#include "import/budget_guess.hpp"
#include "import/cluster_guess.hpp"
#include "import/service_demand.hpp"
#include "import/trace.hpp"

namespace allot::runtime {

/// All that one import found: jobs, the demand of services, or both.
struct imported {
  std::optional<trace> history{};
  duration max_min_runtime = longest_min_runtime;

  std::optional<request_rates> rates{};
  replica_size replica{};
  std::vector<service_demand> services{};

  /// Only for a scenario.
  std::vector<node_guess> nodes{};
  budget_guess budgets{};
};

/// The commented `scenario.toml` that goes with its `jobs.csv` and `demand.csv`.
[[nodiscard]] std::string scenario_text(const imported& found);

/// What was kept, left out and assumed, a line for each.
[[nodiscard]] std::vector<std::string> summary_lines(const imported& found);
[[nodiscard]] std::string summary_json(const imported& found);

}  // namespace allot::runtime
