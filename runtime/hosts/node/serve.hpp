#pragma once

#include "daemon/serve_config.hpp"

namespace allot::runtime {

/// Runs until a signal stops it, and returns the exit code.
int serve_node(const serve_arguments& given);

}  // namespace allot::runtime
