#pragma once

#include <cstddef>

namespace allot::bench {

/// How often `operator new` has been called.
[[nodiscard]] std::size_t allocations();

/// The bytes that are allocated now, with the allocator's own overhead.
[[nodiscard]] std::size_t heap_bytes();

}  // namespace allot::bench
