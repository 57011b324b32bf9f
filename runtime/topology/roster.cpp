#include "topology/roster.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <nlohmann/json.hpp>
#include <set>

#include "os/console.hpp"
#include "os/descriptor.hpp"
#include "os/process.hpp"
#include "text/input_error.hpp"
#include "text/text.hpp"
#include "topology/gpu_facts.hpp"

namespace allot::runtime {
namespace {

/// Who changes it means to serve other GPUs.
std::string inherited_choice() { return environment_value("CUDA_VISIBLE_DEVICES"); }

std::vector<gpu_device> read_roster(const std::string& file) try {
  const std::string text = read_file(file);
  if (text.empty()) return {};
  const nlohmann::json roster = nlohmann::json::parse(text);
  std::vector<gpu_device> gpus;
  if (roster.at("visible") != inherited_choice()) return gpus;
  for (const nlohmann::json& gpu : roster.at("gpus")) {
    gpus.push_back({.model = gpu.at("model"), .pci = gpu.at("pci"), .uuid = gpu.at("uuid")});
  }
  return gpus;
} catch (const nlohmann::json::exception&) {
  throw std::runtime_error{file + " is damaged; remove it, and the GPUs are numbered afresh"};
}

std::optional<std::size_t> gpu_called(const std::string& name, const topology& machine) {
  for (std::size_t gpu = 0; gpu < machine.gpus.size(); ++gpu) {
    if (name == std::to_string(gpu) || name == machine.gpus[gpu].identity()) return gpu;
  }
  return std::nullopt;
}

void recall_gpus(topology& machine, const std::string& file) {
  std::vector<gpu_device>& gpus = machine.gpus;
  for (gpu_device& earlier : read_roster(file)) {
    if (std::ranges::count(gpus, earlier.identity(), &gpu_device::identity) > 0) continue;
    const auto in_its_slot = std::ranges::find(gpus, earlier.pci, &gpu_device::pci);
    if (in_its_slot != gpus.end()) {
      // Else it has been replaced.
      if (in_its_slot->uuid.empty()) in_its_slot->uuid = earlier.uuid;
      continue;
    }
    machine.notes.push_back(
        fmt::format("the GPU at {} has gone, and keeps its index; to number the GPUs afresh, "
                    "remove {} and restart",
                    printable(earlier.pci), file));
    earlier.absent = "it has gone";
    machine.unplaced = std::max(machine.unplaced - 1, 0);
    const auto place = std::ranges::upper_bound(gpus, pci_order(earlier), {}, pci_order);
    gpus.insert(place, std::move(earlier));
  }
}

}  // namespace

void remember_gpus(const topology& machine, const std::string& roster) {
  if (!machine.real) return;
  nlohmann::json gpus = nlohmann::json::array();
  for (const gpu_device& gpu : machine.gpus) {
    gpus.push_back({{"model", gpu.model}, {"pci", gpu.pci}, {"uuid", gpu.uuid}});
  }
  const std::string text = nlohmann::json{{"visible", inherited_choice()}, {"gpus", gpus}}.dump(
      2, ' ', false, nlohmann::json::error_handler_t::replace);
  if (read_file(roster) == text) return;
  const std::string draft = roster + ".new";
  const descriptor out{::open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600)};
  const bool written = out && write_all(out.get(), text) && ::fsync(out.get()) == 0;
  if (!written || ::rename(draft.c_str(), roster.c_str()) != 0) tell("cannot write " + roster);
}

std::vector<std::size_t> gpus_called(const std::vector<std::string>& names,
                                     const topology& machine) {
  std::set<std::size_t> found;
  for (const std::string& name : names) {
    const std::optional<std::size_t> gpu = gpu_called(name, machine);
    if (!gpu) {
      throw input_error{fmt::format("there is no GPU {}; give a UUID, or an index from 0 to {}",
                                    in_quotes(name), machine.gpus.size() - 1)};
    }
    found.insert(*gpu);
  }
  for (std::size_t gpu = 0; names.empty() && gpu < machine.gpus.size(); ++gpu) found.insert(gpu);
  return {found.begin(), found.end()};
}

topology gpus_to_serve(topology& found, const std::vector<std::string>& names,
                       const std::string& roster) {
  if (found.real) recall_gpus(found, roster);
  for (const std::string& note : found.notes) tell(note);
  if (found.gpus.empty()) throw std::runtime_error{no_gpu_advice};
  topology machine = found;
  if (machine.unplaced > 0 && std::ranges::any_of(names, is_digits)) {
    throw std::runtime_error{
        "a GPU is lost, and nothing tells which, so the indices in gpus may mean other cards; "
        "give UUIDs from `allot topo`"};
  }
  const bool any_nameless =
      machine.unplaced > 0 || std::ranges::count(machine.gpus, "", &gpu_device::uuid) > 0;
  std::vector<std::string> known;
  for (const std::string& name : names) {
    if (machine.real && any_nameless && name.starts_with("GPU-") && !gpu_called(name, machine)) {
      tell(in_quotes(name) + " is left out: it may be the GPU that is lost");
    } else {
      known.push_back(name);
    }
  }
  std::vector<gpu_device> chosen;
  if (known.empty() && !names.empty()) {
    throw std::runtime_error{"none of the config's GPUs is here"};
  }
  for (const std::size_t gpu : gpus_called(known, machine)) chosen.push_back(machine.gpus[gpu]);
  machine.gpus = std::move(chosen);
  return machine;
}

}  // namespace allot::runtime
