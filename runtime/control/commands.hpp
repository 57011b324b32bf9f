#pragma once

#include "cli/command.hpp"

namespace allot::runtime {

/// Adds the commands that talk to a daemon: `submit`, `run`, `queue` and the rest.
void add_client_commands(std::vector<command>& commands);

}  // namespace allot::runtime
