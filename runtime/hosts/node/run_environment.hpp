#pragma once

#include "hosts/node/node_state.hpp"

namespace allot::runtime {

/// Gives an order exactly these GPUs, with the CPUs and memory near them, puts it under the node's
/// limits, and tells it which run it is. `mark` is one more variable.
void place_order(run_order& order, const stored_run& row, const node_state& node,
                 const std::vector<std::size_t>& gpus, const std::string& mark);

/// Takes from a submitter's environment what allot gave it, if the submitter is itself a job.
void forget_outer_job(std::vector<std::string>& environment);

}  // namespace allot::runtime
