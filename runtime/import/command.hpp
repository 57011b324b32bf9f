#pragma once

#include "cli/command.hpp"

namespace allot::runtime {

/// Adds `import`.
void add_import_command(std::vector<command>& commands);

}  // namespace allot::runtime
