#pragma once

#include "os/command.hpp"

namespace allot::runtime {

/// Adds `topo`.
void add_topology_commands(std::vector<command>& commands);

}  // namespace allot::runtime
