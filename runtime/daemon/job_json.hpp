#pragma once

#include "daemon/queue_line.hpp"
#include "text/json.hpp"

namespace allot::runtime {

/// A job, as `queue`, `wait` and `show` give it.
[[nodiscard]] json job_json(const queue_line& line);

}  // namespace allot::runtime
