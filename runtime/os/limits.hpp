#pragma once

#include <string>
#include <vector>

/// Resource limits, as `ulimit` sets them, in a form that one process can hand to another.
namespace allot::runtime {

/// This process's, each as `RESOURCE SOFT HARD` in the kernel's numbers.
[[nodiscard]] std::vector<std::string> own_limits();

/// Takes on such limits, but never more than this process's own hard ones: the list is only what
/// somebody claims. An entry that cannot be read is passed over.
void adopt_limits(const std::vector<std::string>& limits);

}  // namespace allot::runtime
