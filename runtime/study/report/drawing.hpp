#pragma once

#include <allot/core/cluster.hpp>
#include <allot/sim/schedule.hpp>

#include "formats/scenario.hpp"
#include "study/report/comparison.hpp"

namespace allot::runtime {

/// A column with its figures, and the charts that are gathered while those are measured. `boxes` is
/// the room for its GPU map; with none, it gets no charts.
[[nodiscard]] column_result measured_column(const std::string& policy, const scenario& given,
                                            const sim::schedule& done, std::size_t boxes);

/// Maps runs, services and nodes that are out, in at most `boxes` rectangles. A row's kind is its
/// `sim::ending`, then 6 for a drained node and 7 for a failed one. A run whose GPUs are not known
/// gets one range, whose first GPU means nothing. Bookings that begin before the end are all kept.
[[nodiscard]] gpu_map map_gpus(const cluster& machines, const workload& load,
                               const sim::schedule& done, std::size_t boxes);

}  // namespace allot::runtime
