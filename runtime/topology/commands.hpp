#pragma once

#include "cli/command.hpp"

namespace allot::runtime {

/// Adds `topo`.
void add_topology_commands(std::vector<command>& commands);

}  // namespace allot::runtime
