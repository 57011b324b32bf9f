#pragma once

#include <sys/types.h>

#include <string>

/// A job's processes, found through /proc, since a process can leave its group and its session.
namespace allot::runtime {

/// Sends a signal, once each, to every descendant of this process. Those in `group` get it as one,
/// so that none slips through by forking.
void signal_descendants(int number, pid_t group);

[[nodiscard]] bool descends_from(pid_t process, pid_t ancestor);

/// Kills every process that was started with this `NAME=value`. False if there is none.
bool kill_marked(const std::string& variable);

}  // namespace allot::runtime
