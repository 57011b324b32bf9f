#pragma once

#include "daemon/serve_config.hpp"

namespace allot::runtime {

/// Runs until a signal stops it, and returns the exit code. `cgroup` is `--cgroup`.
int serve_node(const serve_arguments& given, const std::optional<std::string>& cgroup);

}  // namespace allot::runtime
