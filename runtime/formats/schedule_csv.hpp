#pragma once

#include <allot/core/cluster.hpp>
#include <allot/sim/schedule.hpp>
#include <allot/sim/workload.hpp>
#include <string>

namespace allot::runtime {

/// One row a run, in order of start; then services' rows; then rejected jobs.
[[nodiscard]] std::string schedule_csv(const cluster& machines, const sim::workload<>& load,
                                       const sim::schedule& done);

}  // namespace allot::runtime
