#pragma once

#include <allot/sim/schedule.hpp>

#include "formats/scenario.hpp"

namespace allot::runtime {

/// Whether the job list says when any job really began.
[[nodiscard]] bool has_observed_starts(const scenario& given);

/// What really happened: each job runs once, from its observed start, on GPUs that are not known.
/// Jobs with no such start count in no figure.
[[nodiscard]] sim::schedule observed_schedule(const scenario& given);

/// The most GPUs that jobs held at once.
[[nodiscard]] std::int64_t peak_gpus(const workload& load, const sim::schedule& done);

}  // namespace allot::runtime
