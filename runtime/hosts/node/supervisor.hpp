#pragma once

#include <string_view>

namespace allot::runtime {

/// The argument that makes this program the parent of supervisors. Only a daemon gives it.
inline constexpr std::string_view supervise_argument = "--supervise";

/// What `top` calls a supervisor.
inline constexpr const char* supervisor_name = "allot-run";

/// Forks a supervisor for each order on stdin, until that is closed. A supervisor runs its order,
/// and stays until every process that it started has gone.
///
/// With an order come six files: a FIFO for commands, the report, the log, and the run's three
/// streams. The commands are lines: `notice WHY MS`, `limit MS` and `signal NUMBER`. The FIFO has a
/// reader exactly while the run lives, so a daemon needs no process id to find it, or to see it
/// end.
[[nodiscard]] int supervise();

}  // namespace allot::runtime
