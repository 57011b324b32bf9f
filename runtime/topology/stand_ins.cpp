#include <fmt/core.h>

#include <allot/core/block.hpp>
#include <set>

#include "formats/text_file.hpp"
#include "text/input_error.hpp"
#include "topology/surveys.hpp"

/// Topologies that stand in for this machine's own.
namespace allot::runtime {
namespace {

/// From the root element on, with no comments. Without libxml2, hwloc reads nothing else, and with
/// it, hwloc would believe the encoding that the file declared before we read it.
std::string bare_export(std::string_view text) {
  std::string bare;
  for (std::size_t start = 0; (start = text.find("<!--")) != std::string_view::npos;) {
    bare += text.substr(0, start);
    const std::size_t end = text.find("-->", start);
    text.remove_prefix(end == std::string_view::npos ? text.size() : end + 3);
  }
  bare += text;
  return bare.erase(0, bare.find("<topology"));
}

/// An export that was made anonymous has one UUID for all, which would make them one GPU to a host.
void forget_repeated_uuids(std::vector<gpu_device>& gpus) {
  std::multiset<std::string> uuids;
  for (const gpu_device& gpu : gpus) uuids.insert(gpu.uuid);
  for (gpu_device& gpu : gpus) {
    if (uuids.count(gpu.uuid) > 1) gpu.uuid.clear();
  }
}

}  // namespace

topology read_topology(const std::string& file) {
  const std::string xml = bare_export(read_text(file));
  if (xml.empty()) {
    throw input_error{file, 0, "this is not an hwloc export; make one with `lstopo node.xml`"};
  }
  topology machine;
  try {
    machine.gpus = survey_hwloc(&xml);
  } catch (const probe_error& failure) {
    const char* cause =
        xml.starts_with("<topology version=\"3")
            ? "it is in format version 3; export it again with the lstopo of hwloc 2"
            : failure.what();
    throw input_error{file, 0, fmt::format("hwloc cannot read this export: {}", cause)};
  }
  forget_repeated_uuids(machine.gpus);
  int index = 0;
  for (gpu_device& gpu : machine.gpus) gpu.minor = gpu.cuda_index = index++;
  if (index == 0) machine.notes.push_back(file + " lists no NVIDIA GPU among its PCI devices");
  return machine;
}

topology virtual_topology(int gpus) {
  if (gpus < 1 || gpus > max_node_gpus) {
    throw input_error{fmt::format("a node has 1 to {} virtual GPUs, not {}", max_node_gpus, gpus)};
  }
  topology machine;
  for (int index = 0; index < gpus; ++index) {
    machine.gpus.push_back({.model = "virtual",
                            .uuid = fmt::format("GPU-virtual-{}", index),
                            .cuda_index = index,
                            .minor = index});
  }
  return machine;
}

}  // namespace allot::runtime
