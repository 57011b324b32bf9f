#pragma once

#include <allot/core/cluster.hpp>
#include <string>
#include <utility>
#include <vector>

#include "topology/affinity.hpp"
#include "topology/topology.hpp"

/// From a machine to the scheduler, and from the scheduler's choice back to a process.
namespace allot::runtime {

/// The machine with its NVLink and NUMA boundaries. Its GPU `i` is `machine.gpus[i]`.
[[nodiscard]] node as_node(const topology& machine);

/// The variables that give a job exactly these GPUs. They replace the submitter's own. A job that
/// is `isolated` can open no others, so CUDA counts its own from 0.
[[nodiscard]] std::vector<std::pair<std::string, std::string>> gpu_environment(
    const topology& machine, const std::vector<std::size_t>& gpus, bool isolated = false);

/// What is near these GPUs. Empty unless they are real, and it is known for each of them.
[[nodiscard]] affinity affinity_of(const topology& machine, const std::vector<std::size_t>& gpus);

}  // namespace allot::runtime
