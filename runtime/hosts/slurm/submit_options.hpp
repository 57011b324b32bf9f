#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace allot::runtime::slurm {

/// A job's `--signal`.
struct own_signal {
  /// Such as `USR1` or `10`.
  std::string name{};
  bool to_batch_script = false;

  friend bool operator==(const own_signal&, const own_signal&) = default;
};

/// The options of a job that no listing has, so that they must be read from what its owner wrote.
struct submit_options {
  std::optional<own_signal> signal{};
  /// It gave `--requeue`, which Slurm lists as it does the site's default.
  bool asks_requeue = false;
  /// False only for a script that names no program that starts steps.
  bool starts_steps = true;
};

/// From a command line, and from a batch script's `#SBATCH` lines.
[[nodiscard]] submit_options read_submit_line(std::string_view line);
[[nodiscard]] submit_options read_directives(std::string_view script);

}  // namespace allot::runtime::slurm
