#include "topology/placement.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

namespace allot::runtime {
namespace {

/// One number for each GPU, where the unknown ones count as one side; none if all are unknown.
std::vector<int> sides_of(const topology& machine, std::optional<int> gpu_device::*side) {
  std::vector<int> sides;
  bool known = false;
  for (const gpu_device& gpu : machine.gpus) {
    sides.push_back((gpu.*side).value_or(-1));
    known = known || (gpu.*side).has_value();
  }
  return known ? sides : std::vector<int>{};
}

}  // namespace

node as_node(const topology& machine) {
  std::set<std::string> models;
  std::set<std::string> fabrics;
  for (const gpu_device& gpu : machine.gpus) {
    if (!gpu.model.empty()) models.insert(gpu.model);
    if (gpu.absent.empty()) fabrics.insert(gpu.fabric);
  }
  std::string model = fmt::format("{}", fmt::join(models, "+"));
  std::ranges::replace(model, '|', ' ');
  return {.gpus = static_cast<int>(machine.gpus.size()),
          .model = model,
          .group = fabrics.size() == 1 ? *fabrics.begin() : "",
          .nvlink = sides_of(machine, &gpu_device::nvlink_group),
          .numa = sides_of(machine, &gpu_device::numa)};
}

std::vector<std::pair<std::string, std::string>> gpu_environment(
    const topology& machine, const std::vector<std::size_t>& gpus, bool isolated) {
  std::vector<std::string> uuids;
  std::vector<std::string> indices;
  for (const std::size_t place : gpus) {
    const gpu_device& gpu = machine.gpus.at(place);
    uuids.push_back(gpu.identity());
    if (!gpu.cuda_index) continue;
    indices.push_back(isolated ? std::to_string(indices.size()) : std::to_string(*gpu.cuda_index));
  }
  // Indices wherever they work, because many releases of vLLM crash on a UUID there.
  const std::vector<std::string>& visible = indices.size() == gpus.size() ? indices : uuids;
  return {{"CUDA_VISIBLE_DEVICES", fmt::format("{}", fmt::join(visible, ","))},
          {"CUDA_DEVICE_ORDER", "PCI_BUS_ID"},
          {"ALLOT_GPU_UUIDS", fmt::format("{}", fmt::join(uuids, ","))}};
}

affinity affinity_of(const topology& machine, const std::vector<std::size_t>& gpus) {
  std::set<int> cpus;
  std::set<int> numa_nodes;
  for (const std::size_t place : gpus) {
    const gpu_device& gpu = machine.gpus.at(place);
    if (!machine.real || !gpu.numa) return {};
    cpus.insert(gpu.cpus.begin(), gpu.cpus.end());
    numa_nodes.insert(*gpu.numa);
  }
  return {.cpus = {cpus.begin(), cpus.end()}, .numa_nodes = {numa_nodes.begin(), numa_nodes.end()}};
}

}  // namespace allot::runtime
