#pragma once

#include "hosts/node/job_requests.hpp"

namespace allot::runtime {

/// Answers `show`. What a job runs is only for its owner and root to see.
void show_job(node_state& node, const job_requests& jobs, const request& asked);

}  // namespace allot::runtime
