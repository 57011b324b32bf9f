#pragma once

#include <array>
#include <functional>
#include <string>
#include <vector>

#include "os/event_loop.hpp"
#include "os/identity.hpp"

namespace allot::runtime {

/// This process's environment, as `NAME=value`, and one variable of it.
[[nodiscard]] std::vector<std::string> own_environment();
[[nodiscard]] std::string environment_value(std::string_view name);

/// Both change such a list.
void unset_variable(std::vector<std::string>& environment, std::string_view name);
void set_variable(std::vector<std::string>& environment, std::string_view name,
                  std::string_view value);

/// What to run, with no shell.
struct launch {
  std::vector<std::string> command{};
  std::vector<std::string> environment = own_environment();
  std::string folder = "/";
  /// Only root can name another user.
  std::optional<identity> user{};
  /// From `own_limits`. With none, it inherits this process's.
  std::vector<std::string> limits{};
  /// A file to append stdout and stderr to, in place of the streams. The user opens it, in
  /// `folder`.
  std::string output{};
};

/// Starts a process in a session of its own, on `streams` (-1 is /dev/null), and with no other
/// open file. It dies with its parent. `prepare` runs in the child, before it changes its user.
/// If that throws, or the folder, the output or the program cannot be used, the child says so on
/// its stderr and on `trouble`, and exits 126, or 127 if there is no such thing. Only stderr gets
/// the path, which is the user's own business.
[[nodiscard]] pid_t spawn(const launch& what, std::array<int, 3> streams,
                          const std::function<void()>& prepare = {}, int trouble = -1);

/// A status of `waitpid` as a shell gives it: 128 plus the signal, if one ended the process.
[[nodiscard]] int exit_code_of(int status);

struct command_result {
  int exit_code = 0;
  bool timed_out = false;
  std::string out{};
  std::string err{};
};

/// Runs a command without holding up the loop. It is killed after `limit`, once it has written
/// over `max_bytes`, or when the subscription is dropped.
[[nodiscard]] subscription run_in_background(event_loop& loop, const launch& what, duration limit,
                                             std::size_t max_bytes,
                                             std::function<void(command_result)> done);

/// Calls `work` in a copy of this process, which sees memory as it is now and has none of its open
/// files. `out` is what it returns. The copy is killed when the subscription is dropped.
[[nodiscard]] subscription run_in_fork(event_loop& loop, const char* name,
                                       const std::function<std::string()>& work,
                                       std::function<void(command_result)> done);

}  // namespace allot::runtime
