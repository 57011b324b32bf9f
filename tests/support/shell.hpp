#pragma once

#include <sys/wait.h>

#include "support/paths.hpp"
#include "support/scratch.hpp"

namespace allot::test {

/// Runs the real program in a folder of its own.
struct shell : scratch {
  /// Returns the exit code. The arguments pass through `sh`.
  int allot(const std::string& arguments) {
    const std::string command = "cd '" + folder().string() + "' && '" + program().string() +
                                "' >out.txt 2>err.txt " + arguments;
    const int status = std::system(command.c_str());  // NOLINT(cert-env33-c,concurrency-mt-unsafe)
    out = read("out.txt");
    err = read("err.txt");
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
  }

  std::string out;
  std::string err;
};

}  // namespace allot::test
