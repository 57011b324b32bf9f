#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

/// A job's processes, found through /proc, since a process can leave its group and its session.
namespace allot::runtime {

/// A process, as /proc showed it.
struct seen_process {
  /// Its start and its id. An id alone may come to mean another process.
  using key = std::pair<std::uint64_t, pid_t>;

  pid_t id = 0;
  pid_t parent = 0;
  pid_t group = 0;
  bool alive = false;
  /// It still runs the program that it was forked from.
  bool forked = false;
  int threads = 0;
  std::uint64_t started = 0;
  /// Signals, with signal 1 as the lowest bit.
  std::uint64_t blocked = 0;
  std::uint64_t ignored = 0;
  std::uint64_t caught = 0;

  [[nodiscard]] key name() const { return {started, id}; }
  [[nodiscard]] bool ignores(int signal) const { return (ignored >> (signal - 1) & 1U) != 0; }
  [[nodiscard]] bool catches(int signal) const { return (caught >> (signal - 1) & 1U) != 0; }
  /// It catches the signal, or has set it aside for `sigwait` or a signalfd.
  [[nodiscard]] bool handles(int signal) const;

  /// Whether it was started with a variable of this name.
  [[nodiscard]] bool has_variable(const std::string& variable) const;

  /// The name of the pipe that one of its files is, or nothing if that is not a pipe.
  [[nodiscard]] std::string pipe_at(int file) const;
};

/// Those that are alive, with parents before their children.
[[nodiscard]] std::vector<seen_process> descendants_of(pid_t ancestor);

/// Sends a signal, once each, to every descendant. Those in `group` get it as one, so that none
/// slips through by forking.
void signal_descendants(pid_t ancestor, int number, pid_t group);

/// Of the ids that a driver lists on a run's GPU, leaves those that are not the run's. Its own may
/// be in a PID namespace, or be started by a container engine and carry the run's `mark`. An id
/// that is no process here is from a namespace above this one, and is taken for the run's.
void drop_own_processes(std::vector<int>& ids, pid_t supervisor, const std::string& mark);

/// What `top` calls it.
[[nodiscard]] std::string process_name(pid_t process);

/// Kills every process that was started with this `NAME=value`. False if there is none.
bool kill_marked(const std::string& variable);

}  // namespace allot::runtime
