#pragma once

#include "daemon/words.hpp"
#include "os/console.hpp"
#include "os/event_loop.hpp"

namespace allot::runtime {

/// One line of the daemon's log, with the time.
inline void log_event(const std::string& what) { tell(calendar_time(wall_time()) + " " + what); }

}  // namespace allot::runtime
