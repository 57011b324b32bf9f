#pragma once

#include "hosts/node/job_manager.hpp"

/// The GPU time that jobs have held, from the records of their runs.
namespace allot::runtime {

/// Answers `history`.
void show_history(node_state& node, job_manager& jobs, const request& asked);

/// The GPU-hours that each account has held free of charge since then.
[[nodiscard]] gradual<hours_by_account> unfunded_hours_since(job_store& store, instant from);

}  // namespace allot::runtime
