#include <fmt/core.h>

#include "gpu_doubles.hpp"
#include "workloads/python.hpp"

namespace allot::test {
namespace {

/// Two B200s on different sockets, and an nvidia-smi that describes them.
struct checked_node : gpu_doubles {
  checked_node() : gpu_doubles{{b200_node()[0], b200_node()[7]}} {
    describe("183359", "NV18");
    set("PATH", folder().string() + ":" + variable("PATH"));
    set("PYTHONDONTWRITEBYTECODE", "1");
  }

  void describe(const std::string& mib, const std::string& link) const {
    write("nvidia-smi", fmt::format(R"(#!/bin/sh
if [ "$1" = topo ]; then
  printf '\tGPU0\tGPU1\tCPU Affinity\nGPU0\t X \t{3}\t0,16\nGPU1\t{3}\t X \t1,17\n'
else
  echo '{0}, 0, 00000000:8F:00.0, {2}, NVIDIA B200'
  echo '{1}, 1, 00000000:CC:00.0, {2}, NVIDIA B200'
fi
)",
                                    b200_node()[0].uuid(), b200_node()[7].uuid(), mib, link));
    std::filesystem::permissions(folder() / "nvidia-smi", std::filesystem::perms::owner_all);
  }

  static reply check(const std::string& python, words options,
                     const std::string& allot = program()) {
    options.insert(options.begin(), {python, workload("hardware_check"), allot});
    return child_process{{.command = options}}.finish();
  }
};

}  // namespace

// Of the checks, `kernel` and `numa` need real hardware.
TEST_CASE("the hardware check passes on a sound node") {
  const std::optional<std::string> python = python_with("ctypes");
  if (!python) return;
  const checked_node node;
  const words only =
      GENERATE(words{"--only", "devices", "nvlink", "assignment", "nesting", "faults"},
               words{"--only", "orphans", "intruders", "restart", "service"},
               words{"--only", "idleness", "reset"});
  const reply report = checked_node::check(*python, only);
  CHECK(mentions(report.out + report.err, fmt::format("{} passed, 0 failed", only.size() - 1)));
  CHECK(mentions(report.out, "driver: a test double\nGPUs: 2 x NVIDIA B200\n"));
  CHECK(report.code == 0);
}

TEST_CASE("the hardware check preempts and resumes the training job", "[pytorch]") {
  const std::optional<std::string> python = python_with("torch");
  if (!python) return;
  const checked_node node;
  const reply report = checked_node::check(*python, {"--only", "training"});
  CHECK(mentions(report.out + report.err, "1 passed, 0 failed"));
}

TEST_CASE("the hardware check fails on a node that is not sound") {
  const std::optional<std::string> python = python_with("ctypes");
  if (!python) return;
  const checked_node node;
  std::string allot = program();
  words options;
  std::string complaint;
  SECTION("nvidia-smi sees other facts") {
    node.describe("1024", "SYS");
    options = {"--only", "devices", "nvlink"};
    complaint = "0 passed, 2 failed";
  }
  SECTION("jobs get another GPU than the assigned one") {
    node.write("allot", fmt::format(R"(#!/bin/bash
[ "$1" = submit ] && set -- submit -- env CUDA_VISIBLE_DEVICES=0 "${{@:3}}"
exec '{}' "$@"
)",
                                    allot));
    allot = node.folder() / "allot";
    std::filesystem::permissions(allot, std::filesystem::perms::owner_all);
    options = {"--only", "nesting"};
    complaint = "CUDA shows ['" + b200_node()[0].uuid();
  }
  SECTION("the driver hides processes and faults") {
    node.fail("nvmlDeviceGetComputeRunningProcesses_v3", 4);
    options = {"--only", "intruders", "faults", "--patience", "4"};
    complaint = "0 passed, 2 failed";
  }
  SECTION("there is no GPU") {
    node.fail("cuInit", 100);
    complaint = "FAILED: there is no GPU";
  }
  const reply report = checked_node::check(*python, options, allot);
  CHECK(mentions(report.out + report.err, complaint));
  CHECK(report.code == 1);
}

}  // namespace allot::test
