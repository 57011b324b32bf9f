#pragma once

#include "node/run_order.hpp"
#include "node/submission.hpp"

namespace allot::runtime {

/// How a job ends now that its run has, or nothing if it is to queue again. That goes by allot's
/// own record of the notice, since a job that saved its work may exit with any code. The job's
/// `worked` already counts the run.
[[nodiscard]] std::optional<job_end> fate_of(const stored_job& job, const submission& terms,
                                             const run_report& report);

/// Why a run was given notice, as a clause.
[[nodiscard]] std::string notice_reason(cause why);

}  // namespace allot::runtime
