#pragma once

#include <optional>
#include <string>

namespace allot::runtime::slurm {

/// `allot hand-back`. Returns the exit code.
int hand_back_jobs(const std::string& partition, const std::optional<std::string>& state);

}  // namespace allot::runtime::slurm
