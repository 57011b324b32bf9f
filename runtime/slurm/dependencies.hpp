#pragma once

#include "slurm/tracked_job.hpp"

namespace allot::runtime::slurm {

/// Whether the job's `--dependency` is met.
///
/// Slurm looks at a held job's dependencies only about once a minute, and strikes out those that
/// are met. This answers sooner wherever the other jobs are still listed. Slurm checks again when
/// the job is released, so a wrong yes starts nothing.
[[nodiscard]] bool dependency_met(job_id id, const job_table& jobs, instant now);

}  // namespace allot::runtime::slurm
