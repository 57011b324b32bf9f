#pragma once

#include <string>
#include <string_view>

namespace allot::runtime {

/// Writes a result to stdout, or throws.
void print(std::string_view result);

/// Writes a line to stderr.
void tell(const std::string& message);

/// From now on, `tell` leaves out and counts the lines that stderr does not take, as when nobody
/// reads its pipe. A daemon must not stop for that.
void never_wait_to_tell();

}  // namespace allot::runtime
