#pragma once

#include <allot/runtime/detail/config.hpp>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "formats/job_outcome.hpp"
#include "formats/provenance.hpp"
#include "formats/text_file.hpp"
#include "formats/workload.hpp"

namespace allot::runtime {

/// A value for one key of a scenario, such as `time_slice.grace` and `2m`.
struct setting {
  std::string key{};
  std::string value{};
};

/// Such as `time_slice.grace=2m nodes.count=4`.
[[nodiscard]] inline std::string settings_text(std::span<const setting> settings) {
  std::string text;
  for (const setting& next : settings) {
    text.append(text.empty() ? "" : " ").append(next.key).append("=").append(next.value);
  }
  return text;
}

/// A config with the workload to replay through it.
struct scenario {
  config setup{};
  workload load{};
  /// Every file that was read.
  std::vector<std::filesystem::path> files{};
  /// Where each job came from.
  std::string jobs_file{};
  std::vector<std::size_t> job_lines{};
  /// Where each change stands in the first of `files`.
  std::vector<std::size_t> change_lines{};
  /// When each job really began, where the job list says.
  std::vector<std::optional<instant>> observed_starts{};
  /// How each really ended, where it says.
  std::vector<job_outcome> observed_outcomes{};
  /// The jobs of which the job list does not say whether they can checkpoint.
  std::vector<bool> resumable_unstated{};
  /// When time 0 was, if that is known.
  std::optional<timestamp> start{};
  std::optional<provenance> imported{};
  /// What was passed over in reading, for the user to see.
  std::vector<std::string> notes{};
};

/// Reads a scenario file, or a folder's `scenario.toml`, and the files that it names. `jobs`
/// replaces its job list, and `settings` its own values. Throws `input_error`.
[[nodiscard]] scenario read_scenario(const input_file& given,
                                     const std::optional<input_file>& jobs = {},
                                     std::span<const setting> settings = {});

/// The same with no job list, and so no changes to jobs.
[[nodiscard]] scenario read_without_jobs(const input_file& given,
                                         std::span<const setting> settings);

}  // namespace allot::runtime
