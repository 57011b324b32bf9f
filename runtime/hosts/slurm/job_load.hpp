#pragma once

#include <allot/core/resources.hpp>

#include "hosts/slurm/node_table.hpp"

/// Slurm counts a job's CPUs and memory by the node, the task or the GPU, and the scheduler by the
/// GPU alone. This turns the one into the other.
namespace allot::runtime::slurm {

/// Whether a job that waits would get all the memory of each of its nodes, as with `--mem=0`.
[[nodiscard]] bool takes_all_memory(const job_line& line, const settings& site);

/// What to ask the scheduler for, for a job that waits for this many `gpus`. It is the most that
/// any node would give it, short of ruling out one that can hold it.
[[nodiscard]] load load_to_ask(const job_line& line, int gpus, const node_table& nodes,
                               const settings& site);

/// The same for a job that runs. It covers the run's heaviest node, short of counting more than the
/// run has on a node whose other GPUs are left for others.
[[nodiscard]] load load_of_run(const allocation& granted, const node_table& nodes);

/// What the scheduler counts for `gpus` of a job's GPUs. It undoes the scheduler's rounding.
[[nodiscard]] load counted_for(const resources& per_gpu, int gpus);

}  // namespace allot::runtime::slurm
