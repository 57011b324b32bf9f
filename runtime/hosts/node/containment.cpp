#include "hosts/node/containment.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <cmath>
#include <filesystem>
#include <map>

#include "os/console.hpp"

namespace allot::runtime {
namespace {

constexpr const char* cgroup_prefix = "allot-";
constexpr double bytes_per_gib = 1U << 30U;

/// /dev/nvidiaN has the minor number N. The last two, modeset and ctl, are for every GPU.
constexpr int nvidia_major = 195;
constexpr int gpu_minors = 254;

/// Those that the fewest runs have, and among them those near the GPUs. The cgroups themselves are
/// the record, so it outlasts a restart and covers other daemons.
std::vector<int> choose_cpus(const cgroup& parent, const run_order& order) {
  std::map<int, int> runs_on;
  for (const auto& entry : std::filesystem::directory_iterator{parent.folder()}) {
    if (!entry.path().filename().string().starts_with(cgroup_prefix)) continue;
    for (const int cpu : cgroup{entry.path()}.cpus()) ++runs_on[cpu];
  }
  std::vector<int> cpus = allowed_cpus();
  std::ranges::sort(cpus, {}, [&](int cpu) {
    return std::tuple{runs_on[cpu], std::ranges::count(order.near.cpus, cpu) == 0, cpu};
  });
  cpus.resize(std::min(cpus.size(), static_cast<std::size_t>(std::ceil(order.cpus))));
  return cpus;
}

}  // namespace

containment::containment(const topology& machine, bool isolate,
                         const std::optional<std::string>& parent, const std::string& state)
    : machine_{machine} {
  struct stat folder {};
  checked(::stat(state.c_str(), &folder), "cannot read " + state);
  prefix_ = fmt::format("{}{}.{}-", cgroup_prefix, folder.st_dev, folder.st_ino);

  // Returns why the limit does not work, if it does not.
  const auto try_limit = [&](std::optional<cgroup>& place, const std::string& controller,
                             const std::function<void(const cgroup&)>& limit) {
    std::string why;
    try {
      place = cgroup::own(controller);
      if (parent && place->is_version_2()) {
        place = cgroup{std::filesystem::absolute(*parent)};
        if (!place->is_version_2()) throw std::runtime_error{*parent + " is not a cgroup"};
      }
      // Version 2 filters devices with no controller.
      if (controller != "devices") place->pass_down(controller, parent.has_value());
      group_of(0, *place).make();
      limit(group_of(0, *place));
    } catch (const std::runtime_error& failure) {
      why = failure.what();
    }
    release(0);
    if (!why.empty()) place.reset();
    return why;
  };
  const std::string no_memory =
      try_limit(memory_, "memory", [](const cgroup& trial) { trial.limit_memory(1U << 30U); });
  if (!memory_) tell("--memory is counted, but not enforced: " + no_memory);
  const std::string no_cpus =
      try_limit(cpus_, "cpuset", [](const cgroup& trial) { trial.limit_cpus(allowed_cpus()); });
  if (!cpus_) tell("--cpus is counted, but not enforced: " + no_cpus);
  if (!isolate) return;
  const std::string no_devices = try_limit(devices_, "devices", [this](const cgroup& trial) {
    if (!machine_.real || machine_.watched) return trial.deny_devices(nvidia_major, 1, {});
    throw std::runtime_error{"only NVML can tell which device file is which GPU"};
  });
  if (devices_) return;
  warning_ = "isolate is set, but jobs can open each other's GPUs: " + no_devices;
  tell(warning_);
}

cgroup containment::group_of(std::int64_t run, const cgroup& parent) const {
  return parent.child(prefix_ + std::to_string(run));
}

std::vector<int> containment::minors_of(const std::vector<std::size_t>& gpus) const {
  std::vector<int> minors;
  for (const std::size_t gpu : gpus) {
    const std::optional<int>& minor = machine_.gpus.at(gpu).minor;
    if (!minor) throw std::runtime_error{fmt::format("GPU {} has no known device file", gpu)};
    minors.push_back(*minor);
  }
  return minors;
}

void containment::confine(std::int64_t run, const std::vector<std::size_t>& gpus,
                          run_order& order) const {
  // In version 2, all of them are one.
  const auto join = [&](const cgroup& parent) {
    cgroup group = group_of(run, parent);
    if (std::ranges::count(order.cgroups, group.folder()) > 0) return group;
    group.remove();
    group.make();
    order.cgroups.push_back(group.folder());
    return group;
  };
  if (memory_ && order.memory_gib > 0) {
    join(*memory_).limit_memory(std::llround(order.memory_gib * bytes_per_gib));
  }
  if (cpus_ && order.cpus > 0) {
    const cgroup group = join(*cpus_);
    order.near.cpus = choose_cpus(*cpus_, order);
    group.limit_cpus(order.near.cpus);
  }
  if (devices_) join(*devices_).deny_devices(nvidia_major, gpu_minors, minors_of(gpus));
}

void containment::release(std::int64_t run) const {
  for (const std::optional<cgroup>* parent : {&memory_, &cpus_, &devices_}) {
    if (*parent) group_of(run, **parent).remove();
  }
}

}  // namespace allot::runtime
