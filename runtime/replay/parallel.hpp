#pragma once

#include <cstddef>
#include <functional>

namespace allot::runtime {

/// The cores that this process may use.
[[nodiscard]] std::size_t usable_cores();

/// Calls `work` with each number below `count`, at most `at_once` at a time. An exception keeps
/// further calls from starting, and is thrown when those under way have ended.
void in_parallel(std::size_t count, const std::function<void(std::size_t)>& work,
                 std::size_t at_once = usable_cores());

}  // namespace allot::runtime
