#pragma once

#include "os/command.hpp"
#include "protocol/message.hpp"

namespace allot::runtime {

/// Adds the commands that talk to a daemon: `submit`, `run`, `queue` and the rest.
void add_client_commands(std::vector<command>& commands);

/// Prints the log of a job or a replica; with `follow`, until it has ended. Returns the exit code.
[[nodiscard]] int print_log(const std::optional<std::string>& state, const std::string& id,
                            bool follow, bool as_json);

/// Submits a job whose input and output are this process's, and copies the output to its log.
/// Returns the exit code.
[[nodiscard]] int run_attached(const std::optional<std::string>& state, message job);

}  // namespace allot::runtime
