#pragma once

#include <cstddef>

namespace allot::bench {

/// How often `operator new` has been called.
[[nodiscard]] std::size_t allocations();

}  // namespace allot::bench
