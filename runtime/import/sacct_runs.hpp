#pragma once

#include <allot/core/time.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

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

/// The runs in the output of `sacct`, which needs its header and the columns `JobID` or `JobIDRaw`,
/// `Start`, `End` and `AllocTRES`. Steps, jobs with no GPU and jobs that never started are passed
/// over. Throws `input_error`, which calls the text `name`.
[[nodiscard]] std::vector<sacct_run> read_sacct_runs(std::string_view text,
                                                     const std::string& name);

}  // namespace allot::runtime
