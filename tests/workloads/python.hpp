#pragma once

#include <optional>
#include <string>

#include "support/catch.hpp"
#include "support/daemon.hpp"
#include "support/paths.hpp"

namespace allot::test {

[[nodiscard]] inline std::string workload(const std::string& name) {
  return source_dir() / "examples/workloads" / name;
}

/// A Python that can find this module. Without one, it says what makes CTest show a skipped test.
[[nodiscard]] inline std::optional<std::string> python_with(const std::string& module) {
  const std::string script = "import importlib.util, sys; assert importlib.util.find_spec('" +
                             module + "'); print(end=sys.executable)";
  for (const char* python : {"/usr/bin/python3", "python3"}) {
    const reply answer = child_process{{.command = {"env", python, "-c", script}}}.finish();
    if (answer.code == 0) return answer.out;
  }
  WARN("Skipped: there is no python3 with " << module);
  return std::nullopt;
}

}  // namespace allot::test
