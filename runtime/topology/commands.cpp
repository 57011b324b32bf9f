#include "topology/commands.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <allot/core/gpu_list.hpp>
#include <memory>

#include "os/console.hpp"
#include "text/json.hpp"
#include "text/table.hpp"
#include "topology/topology.hpp"

namespace allot::runtime {
namespace {

std::vector<std::size_t> usable_gpus(const topology& machine) {
  std::vector<std::size_t> usable;
  for (std::size_t gpu = 0; gpu < machine.gpus.size(); ++gpu) {
    if (machine.gpus[gpu].absent.empty()) usable.push_back(gpu);
  }
  return usable;
}

std::string topology_json(const topology& machine) {
  json gpus = json::array();
  for (const std::size_t index : usable_gpus(machine)) {
    const gpu_device& gpu = machine.gpus[index];
    gpus.push_back({{"index", index},
                    {"model", text_or_null(gpu.model)},
                    {"name", text_or_null(gpu.name)},
                    {"memory_mib", json_number(gpu.memory_mib)},
                    {"pci", text_or_null(gpu.pci)},
                    {"numa", json_number(gpu.numa)},
                    {"cpus", gpu.cpus.empty() ? json{} : json(gpu.cpus)},
                    {"uuid", text_or_null(gpu.uuid)},
                    {"nvlink_group", json_number(gpu.nvlink_group)},
                    {"fabric", text_or_null(gpu.fabric)},
                    {"cuda_index", json_number(gpu.cuda_index)}});
  }
  return json_text(
      {{"gpus", gpus}, {"driver", text_or_null(machine.driver_version)}, {"notes", machine.notes}});
}

std::string nvlink_peers(const topology& machine, const gpu_device& gpu) {
  if (!gpu.nvlink_group) return {};
  std::vector<int> members;
  for (std::size_t at = 0; at < machine.gpus.size(); ++at) {
    if (machine.gpus[at].nvlink_group == gpu.nvlink_group) members.push_back(static_cast<int>(at));
  }
  return members.size() > 1 ? detail::fold_numbers(members, ',') : "none";
}

std::string topology_table(const topology& machine) {
  const auto number = [](std::optional<int> value) { return value ? std::to_string(*value) : ""; };
  std::vector<std::vector<std::string>> rows{
      {"GPU", "Model", "Memory", "PCI", "NUMA", "CPUs", "NVLink", "CUDA", "UUID"}};
  for (const std::size_t index : usable_gpus(machine)) {
    const gpu_device& gpu = machine.gpus[index];
    rows.push_back({std::to_string(index), gpu.model,
                    gpu.memory_mib ? fmt::format("{} MiB", *gpu.memory_mib) : "", gpu.pci,
                    number(gpu.numa), detail::fold_numbers(gpu.cpus, ','),
                    nvlink_peers(machine, gpu), number(gpu.cuda_index), gpu.uuid});
    std::replace(rows.back().begin(), rows.back().end(), std::string{}, std::string{"-"});
  }
  return aligned(rows, rows.front().size());
}

struct topo_options {
  std::optional<std::string> xml;
  bool json = false;
};

int show_topology(const topo_options& given) {
  const topology machine = given.xml ? read_topology(*given.xml) : detect_topology();
  if (given.json) {
    print(topology_json(machine));
  } else if (!usable_gpus(machine).empty()) {
    print(topology_table(machine));
  }
  for (const std::string& note : machine.notes) tell(note);
  if (usable_gpus(machine).empty() && machine.real) tell(no_gpu_advice);
  return 0;
}

}  // namespace

void add_topology_commands(std::vector<command>& commands) {
  const auto given = std::make_shared<topo_options>();
  commands.push_back(
      {"topo",
       "Show this machine's GPUs, their links and the CPUs near them",
       {"allot topo", "allot topo --xml node.xml --json"},
       {{"--xml", "FILE", "Read an hwloc export instead", &given->xml}, json_flag(given->json)},
       [given] { return show_topology(*given); }});
}

}  // namespace allot::runtime
