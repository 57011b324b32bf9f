#pragma once

#include <allot/core/cluster.hpp>
#include <allot/sim/schedule.hpp>
#include <string>

#include "formats/workload.hpp"

namespace allot::runtime {

/// One row a run, in order of start; then services' rows; then rejected jobs.
[[nodiscard]] std::string schedule_csv(const cluster& machines, const workload& load,
                                       const sim::schedule& done);

}  // namespace allot::runtime
