#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace allot::runtime {

/// Prints a composition's warnings on stderr. Only the first call does, from whichever thread.
void tell_warnings_once(std::string_view policy, const std::vector<std::string>& warnings);

/// All of `main`: runs the command that the arguments name, and returns the exit code.
[[nodiscard]] int run_program(int count, char** arguments);

}  // namespace allot::runtime
