#pragma once

#include <allot/core/time.hpp>
#include <cstdint>

namespace allot::runtime {

/// Cuts a log that holds over `limit` bytes to its start and its newest part, which is where a
/// program's settings and its last words are. The middle becomes a hole in the file, so no writer
/// or reader is disturbed. Returns how long the log can now be left alone.
duration keep_log_within(int log, std::int64_t limit);

}  // namespace allot::runtime
