#pragma once

#include <allot/core/time.hpp>

namespace allot::runtime {

/// When this machine's clocks show what UTC's show at `shown`. Throws `value_error` for a time that
/// they skip or repeat.
[[nodiscard]] instant from_local_time(instant shown);

}  // namespace allot::runtime
