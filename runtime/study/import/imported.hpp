#pragma once

#include <optional>
#include <string>
#include <vector>

#include "formats/provenance.hpp"
#include "study/import/service_demand.hpp"
#include "study/import/sshare.hpp"
#include "study/import/trace.hpp"

namespace allot::runtime {

/// A weight for each account that has jobs, and for those above it.
struct budget_guess {
  account_weights weights{};
  /// Otherwise each weight is the account's percentage of the trace's GPU time.
  bool from_sshare = false;
};

/// Also moves each job to its leaf of the tree. Throws `input_error`.
[[nodiscard]] budget_guess guess_budgets(trace& found, const std::optional<slurm_shares>& shares);

/// Nodes that are alike, and why there are that many.
struct node_guess {
  int count = 0;
  int gpus = 0;
  std::string model{};
  /// Sentences, a line each, for a comment.
  std::vector<std::string> reasons{};
  /// The most that a job had on one of them.
  double most_cpus = 0;
  double most_memory_gib = 0;
};

/// The size of a node where nothing tells.
inline constexpr int usual_node_gpus = 8;

/// A cluster that every job fits, with nodes of each model that jobs ask for first. Throws
/// `input_error` if it would be beyond the limits.
[[nodiscard]] std::vector<node_guess> guess_cluster(const trace& found);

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

  [[nodiscard]] int cluster_gpus() const {
    int gpus = 0;
    for (const node_guess& group : nodes) gpus += group.count * group.gpus;
    return gpus;
  }
};

/// The commented `scenario.toml` that goes with its `jobs.csv` and `demand.csv`.
[[nodiscard]] std::string scenario_text(const imported& found);

/// What was kept, left out and assumed, a line for each.
[[nodiscard]] std::vector<std::string> summary_lines(const imported& found);
[[nodiscard]] std::string summary_json(const imported& found);

}  // namespace allot::runtime
