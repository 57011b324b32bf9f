#pragma once

#include <allot/core/ids.hpp>
#include <optional>
#include <string>
#include <vector>

#include "hosts/slurm/snapshot.hpp"

/// Slurm gives an array's task a number of its own only once it starts, so allot knows a task by
/// its array and its index throughout. Any other job has Slurm's number as its id.
namespace allot::runtime::slurm {

[[nodiscard]] job_id task_id(std::uint32_t array, std::uint32_t index);

/// The ids of the jobs that a record stands for.
[[nodiscard]] std::vector<job_id> ids_of(const job_line& line);

/// Empty unless it is a task.
[[nodiscard]] std::optional<std::uint32_t> task_index(job_id id);

/// As Slurm writes it: `41` or `41_7`.
[[nodiscard]] std::string label_of(job_id id);
[[nodiscard]] std::optional<job_id> id_of_label(std::string_view label);

/// Names just this record, such as `41_[2-9]`. An array's bare number would name all its tasks.
[[nodiscard]] std::string label_of(const job_line& line);

}  // namespace allot::runtime::slurm
