#pragma once

#include "daemon/serve_config.hpp"
#include "formats/sacct_run.hpp"
#include "os/command.hpp"

namespace allot::runtime {

/// Reads the output of `sacct`, which its errors call `name`.
using sacct_parser = std::vector<sacct_run> (*)(std::string_view text, const std::string& name);

/// The flags of `allot serve` that are for Slurm.
struct slurm_arguments {
  std::optional<std::string> partition{};
  bool check = false;
  bool shadow = false;
  bool order_only = false;
  std::string expedite_qos{};
  std::optional<std::string> sacct_file{};
};

void add_slurm_options(std::vector<option>& options, slurm_arguments& given);

/// `allot serve --slurm`. Returns the exit code.
int serve_slurm(const serve_arguments& common, const slurm_arguments& given,
                sacct_parser read_sacct);

void add_hand_back_command(std::vector<command>& commands);

}  // namespace allot::runtime
