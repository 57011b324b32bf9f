#pragma once

#include "cli/command.hpp"

namespace allot::runtime {

void add_serve_command(std::vector<command>& commands);

}  // namespace allot::runtime
