#pragma once

#include <vector>

#include "formats/sacct_run.hpp"
#include "os/command.hpp"

namespace allot::runtime {

/// Adds `import`.
void add_import_command(std::vector<command>& commands);

/// The runs in the output of `sacct`, which needs its header and the columns `JobID` or `JobIDRaw`,
/// `Start`, `End` and `AllocTRES`. Steps, jobs with no GPU and jobs that never started are passed
/// over. Throws `input_error`, which calls the text `name`.
[[nodiscard]] std::vector<sacct_run> read_sacct_runs(std::string_view text,
                                                     const std::string& name);

}  // namespace allot::runtime
