#pragma once

#include <allot/core/time.hpp>
#include <optional>
#include <string>

namespace allot::runtime {

/// One run of a job that held GPUs. A job that was requeued has several.
struct sacct_run {
  /// `JobID` as printed, such as `41_7`, or `JobIDRaw` if only that is there.
  std::string id{};
  std::string account{};
  std::string user{};
  std::string partition{};
  int gpus = 0;
  /// Since 1970. A date with no zone is read as UTC, so run sacct with `SLURM_TIME_FORMAT=%s`.
  instant start{};
  /// Empty while it runs.
  std::optional<instant> end{};
};

}  // namespace allot::runtime
