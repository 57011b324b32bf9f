#pragma once

#include <string>
#include <string_view>

namespace allot::runtime {

/// Writes a result to stdout, or throws.
void print(std::string_view result);

/// Writes a line to stderr.
void tell(const std::string& message);

}  // namespace allot::runtime
