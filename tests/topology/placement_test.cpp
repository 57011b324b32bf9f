#include "topology/placement.hpp"

#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>

#include "gpu_doubles.hpp"
#include "support/catch.hpp"
#include "text/input_error.hpp"
#include "topology/probe_process.hpp"

namespace allot::test {
namespace {

runtime::topology exported(const std::vector<card>& cards) {
  const scratch files;
  files.write("node.xml", hwloc_export(cards, {.os_devices = true, .version = "2.4"}));
  return runtime::read_topology(files.folder() / "node.xml");
}

std::vector<int> own_cpus() {
  cpu_set_t set;
  sched_getaffinity(0, sizeof set, &set);
  std::vector<int> cpus;
  for (std::size_t cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &set)) cpus.push_back(static_cast<int>(cpu));
  }
  return cpus;
}

}  // namespace

TEST_CASE("the scheduler's node has the machine's boundaries") {
  runtime::topology machine = exported(h100_node());
  CHECK(as_node(machine).model == "H100");
  CHECK(as_node(machine).numa == std::vector{0, 0, 0, 0, 1, 1, 1, 1});
  CHECK(as_node(machine).nvlink.empty());

  machine.gpus.resize(3);
  machine.gpus[0].nvlink_group = machine.gpus[1].nvlink_group = 0;
  machine.gpus[2].model = "odd|one";
  const cluster made{{as_node(machine)}};
  CHECK(made.layout_of(0).nvlink_breaks == 0b100);
  CHECK(made[0].model == "H100+odd one");
}

TEST_CASE("a job's GPUs are named by index, or all by UUID if one has no index") {
  runtime::topology machine = runtime::virtual_topology(4);
  using variables = std::vector<std::pair<std::string, std::string>>;
  CHECK(gpu_environment(machine, {2, 3}) ==
        variables{{"CUDA_VISIBLE_DEVICES", "2,3"},
                  {"CUDA_DEVICE_ORDER", "PCI_BUS_ID"},
                  {"ALLOT_GPU_UUIDS", "GPU-virtual-2,GPU-virtual-3"}});
  machine.gpus[3].cuda_index.reset();
  CHECK(gpu_environment(machine, {2, 3}).front().second == "GPU-virtual-2,GPU-virtual-3");
}

TEST_CASE("there are 1 to 64 virtual GPUs") {
  CHECK(runtime::virtual_topology(64).gpus.size() == 64);
  CHECK_THROWS_AS(runtime::virtual_topology(0), runtime::input_error);
  CHECK_THROWS_AS(runtime::virtual_topology(65), runtime::input_error);
}

TEST_CASE("jobs are bound near real GPUs, and not to another machine's CPUs") {
  runtime::topology machine = exported(h100_node());
  CHECK(affinity_of(machine, {0}).cpus.empty());
  machine.real = true;
  CHECK(affinity_of(machine, {4, 5}).cpus == std::vector{1, 17});
  CHECK(affinity_of(machine, {3, 4}).numa_nodes == std::vector{0, 1});
  machine.gpus[4].numa.reset();
  CHECK(affinity_of(machine, {3, 4}).cpus.empty());
}

TEST_CASE("binding narrows the CPUs of a process, and never widens or empties them") {
  const std::vector<int> allowed = own_cpus();
  const auto after = [](const std::vector<runtime::affinity>& steps) {
    return runtime::probe([&steps] {
      for (const runtime::affinity& near : steps) bind_to(near);
      return own_cpus();
    });
  };
  CHECK(after({{.cpus = {allowed.back(), 8000}}}) == std::vector{allowed.back()});
  CHECK(after({{.cpus = {8000, 1'000'000}}}) == allowed);
  CHECK(after({{.cpus = {allowed.back()}}, {.cpus = allowed}}) == std::vector{allowed.back()});
}

TEST_CASE("binding prefers the near memory, where the kernel lets it") {
  const std::optional<int> mode = runtime::probe([] {
    runtime::bind_to({.numa_nodes = {0}});
    int found = 0;
    const bool told = syscall(SYS_get_mempolicy, &found, nullptr, 0, nullptr, 0) == 0;
    return told ? std::optional{found} : std::nullopt;
  });
  if (!mode) WARN("this kernel or container has no memory policies");
  constexpr int preferred = 1;
  CHECK(mode.value_or(preferred) == preferred);
}

TEST_CASE("a probe that throws or dies is an error in its parent") {
  const auto failure = [](auto work) {
    return message_of<runtime::probe_error>([&] { static_cast<void>(runtime::probe(work)); });
  };
  CHECK(failure([]() -> int { throw std::runtime_error{"no luck"}; }) == "no luck");
  CHECK(failure([] { return raise(SIGKILL); }) == "it crashed");
  CHECK(runtime::probe([] { return std::string(1'000'000, 'x'); }).size() == 1'000'000);
}

TEST_CASE("a probe passes on text that is not UTF-8") {
  CHECK(runtime::probe([] { return runtime::gpu_device{.name = "caf\xE9"}; }).name == "caf\xE9");
}

}  // namespace allot::test
