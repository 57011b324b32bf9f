#pragma once

#include "import/trace.hpp"

namespace allot::runtime {

/// Nodes that are alike, and why there are that many.
struct node_guess {
  int count = 0;
  int gpus = 0;
  std::string model{};
  /// Sentences, a line each, for a comment.
  std::vector<std::string> reasons{};
};

/// The size of a node where nothing tells.
inline constexpr int usual_node_gpus = 8;

/// A cluster that every job fits, with nodes of each model that jobs ask for first. Throws
/// `input_error` if it would be beyond the limits.
[[nodiscard]] std::vector<node_guess> guess_cluster(const trace& found);

}  // namespace allot::runtime
