#pragma once

#include "os/command.hpp"

namespace allot::runtime {

/// Runs the command that the arguments name, and returns its exit code.
[[nodiscard]] int run_command(const std::vector<command>& commands, int count, char** arguments);

}  // namespace allot::runtime
