#pragma once

namespace allot::runtime {

/// All of `main`: runs the command that the arguments name, and returns the exit code.
[[nodiscard]] int run_program(int count, char** arguments);

}  // namespace allot::runtime
