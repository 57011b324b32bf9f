#pragma once

#include <allot/core/cluster.hpp>
#include <allot/sim/schedule.hpp>

#include "formats/workload.hpp"
#include "report/charts.hpp"

namespace allot::runtime {

/// Maps runs, services and nodes that are out, in at most `boxes` rectangles. A row's kind is its
/// `sim::ending`, then 6 for a drained node and 7 for a failed one. A run whose GPUs are not known
/// gets one range, whose first GPU means nothing.
[[nodiscard]] gpu_map map_gpus(const cluster& machines, const workload& load,
                               const sim::schedule& done, std::size_t boxes);

}  // namespace allot::runtime
