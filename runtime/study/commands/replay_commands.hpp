#pragma once

#include "os/command.hpp"

namespace allot::runtime {

/// `demo`, `simulate` and `compare`.
void add_replay_commands(std::vector<command>& commands);

}  // namespace allot::runtime
