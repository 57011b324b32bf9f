#pragma once

#include <optional>
#include <string>

#include "control/message.hpp"

/// The two clients that stay with a job. Each returns its exit code.
namespace allot::runtime {

/// Submits a job whose input and output are this process's, and copies the output to its log.
[[nodiscard]] int run_attached(const std::optional<std::string>& state, message job);

/// Prints the log of a job or a replica; with `follow`, until it has ended.
[[nodiscard]] int print_log(const std::optional<std::string>& state, const std::string& id,
                            bool follow, bool as_json);

}  // namespace allot::runtime
