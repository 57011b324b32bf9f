#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "formats/config.hpp"
#include "formats/workload.hpp"

namespace allot::runtime {

/// A config with the workload to replay through it.
struct scenario {
  config setup{};
  workload load{};
  /// Every file that was read.
  std::vector<std::filesystem::path> files{};
  /// Where each job came from.
  std::string jobs_file{};
  std::vector<std::size_t> job_lines{};
  /// What was passed over in reading, for the user to see.
  std::vector<std::string> notes{};
};

/// Reads a scenario file, or a folder's `scenario.toml`, and the files that it names. `jobs`
/// replaces its job list. Throws `input_error`.
[[nodiscard]] scenario read_scenario(const std::filesystem::path& path,
                                     const std::optional<std::filesystem::path>& jobs = {});

}  // namespace allot::runtime
