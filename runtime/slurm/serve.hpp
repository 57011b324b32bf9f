#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/command.hpp"

namespace allot::runtime {

/// What `allot serve` takes for Slurm.
struct slurm_arguments {
  std::optional<std::string> partition{};
  bool shadow = false;
  std::optional<std::string> sacct_file{};

  [[nodiscard]] std::vector<option> options();
};

/// `allot serve --slurm`. Returns the exit code.
int serve_slurm(const slurm_arguments& given, const std::optional<std::string>& config_file,
                const std::optional<std::string>& state);

/// `shadow` and `hand-back`.
void add_slurm_commands(std::vector<command>& commands);

}  // namespace allot::runtime
