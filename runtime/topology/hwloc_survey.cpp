#include <fmt/format.h>
#include <hwloc.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <utility>

#include "topology/gpu_facts.hpp"
#include "topology/probe_process.hpp"

namespace allot::runtime {
namespace {

using hwloc_tree = std::unique_ptr<hwloc_topology, void (*)(hwloc_topology_t)>;

/// Of an export or, with none, of this machine.
hwloc_tree load_hwloc_tree(const std::string* xml) {
  // These would start a GPU's driver or connect to an X server. They can be plug-ins or built in.
  constexpr std::array unwanted{"opencl", "gl", "cuda", "nvml", "rsmi", "levelzero"};
  const std::string plugins = fmt::format("hwloc_{},", fmt::join(unwanted, ",hwloc_"));
  setenv("HWLOC_PLUGINS_BLACKLIST", plugins.c_str(), 0);  // NOLINT(concurrency-mt-unsafe)
  hwloc_topology_t made = nullptr;
  if (hwloc_topology_init(&made) != 0) throw probe_error{"it cannot start"};
  hwloc_tree tree{made, hwloc_topology_destroy};
  for (const char* name : unwanted) {
    hwloc_topology_set_components(made, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, name);
  }
  hwloc_topology_set_flags(made, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
  hwloc_topology_set_io_types_filter(made, HWLOC_TYPE_FILTER_KEEP_ALL);
  // After a failure here, loading would quietly describe this machine.
  if (xml != nullptr &&
      hwloc_topology_set_xmlbuffer(made, xml->c_str(), static_cast<int>(xml->size() + 1)) != 0) {
    throw probe_error{"it is not well-formed XML"};
  }
  if (hwloc_topology_load(made) != 0) throw probe_error{"the topology is not valid"};
  return tree;
}

bool is_nvidia(hwloc_obj_t object, unsigned base_class) {
  return object != nullptr && object->type == HWLOC_OBJ_PCI_DEVICE &&
         object->attr->pcidev.vendor_id == 0x10de &&
         object->attr->pcidev.class_id >> 8U == static_cast<int>(base_class);
}

bool is_nvidia_gpu(hwloc_obj_t object) { return is_nvidia(object, 0x03); }
bool is_nvswitch(hwloc_obj_t object) { return is_nvidia(object, 0x06); }

std::string_view info_of(hwloc_obj_t object, const char* key) {
  const char* value = hwloc_obj_get_info_by_name(object, key);
  return value != nullptr ? value : "";
}

/// A GPU has one OS device for each of CUDA, NVML, OpenCL and the display, and each knows a part.
std::string driver_info(hwloc_obj_t gpu, const char* key) {
  for (hwloc_obj_t child = gpu->io_first_child; child != nullptr; child = child->next_sibling) {
    if (const std::string_view value = info_of(child, key); !value.empty()) {
      return std::string{value};
    }
  }
  return {};
}

std::string exported_name(hwloc_obj_t gpu) {
  if (std::string name = driver_info(gpu, "GPUModel"); !name.empty()) return name;
  // The PCI database has the chip and then the product, as in "TU104GL [Tesla T4]".
  const std::string_view listed = info_of(gpu, "PCIDevice");
  const std::size_t bracket = listed.find('[');
  if (bracket == std::string_view::npos || !listed.ends_with(']')) return std::string{listed};
  return std::string{listed.substr(bracket + 1, listed.size() - bracket - 2)};
}

std::optional<std::int64_t> exported_memory_mib(hwloc_obj_t gpu) {
  for (const char* key : {"CUDAGlobalMemorySize", "OpenCLGlobalMemorySize"}) {
    const std::int64_t kib = std::strtoll(driver_info(gpu, key).c_str(), nullptr, 10);
    if (kib > 0) return kib / 1024;
  }
  return std::nullopt;
}

/// Several nodes can be near the same CPUs: their own, and then the GPUs' memory or an expander's.
std::optional<int> nearest_numa_node(hwloc_topology_t tree, hwloc_const_cpuset_t cpus) {
  hwloc_obj_t nearest = nullptr;
  for (hwloc_obj_t next = nullptr;
       (next = hwloc_get_next_obj_by_type(tree, HWLOC_OBJ_NUMANODE, next)) != nullptr;) {
    const bool on_gpu = next->subtype != nullptr && std::string_view{next->subtype} == "GPUMemory";
    if (on_gpu || hwloc_bitmap_isincluded(cpus, next->cpuset) == 0) continue;
    const auto rank = [](hwloc_obj_t node) {
      return std::pair{hwloc_bitmap_weight(node->cpuset), node->os_index};
    };
    if (nearest == nullptr || rank(next) < rank(nearest)) nearest = next;
  }
  if (nearest == nullptr) return std::nullopt;
  return static_cast<int>(nearest->os_index);
}

gpu_device read_hwloc_gpu(hwloc_topology_t tree, hwloc_obj_t object) {
  const auto& pci = object->attr->pcidev;
  const hwloc_const_cpuset_t cpus = hwloc_get_non_io_ancestor_obj(tree, object)->cpuset;
  gpu_device gpu{
      .name = exported_name(object),
      .pci = fmt::format("{:04x}:{:02x}:{:02x}.{:x}", pci.domain, pci.bus, pci.dev, pci.func),
      .uuid = driver_info(object, "NVIDIAUUID"),
      .memory_mib = exported_memory_mib(object)};
  gpu.model = gpu_model(gpu.name, pci.device_id);
  if (hwloc_bitmap_weight(cpus) <= 0) return gpu;  // An empty set, or an endless one.
  gpu.numa = nearest_numa_node(tree, cpus);
  for (int cpu = -1; (cpu = hwloc_bitmap_next(cpus, cpu)) >= 0;) gpu.cpus.push_back(cpu);
  return gpu;
}

/// Pairs of objects that a link joins. The root stands for every switch, because an export lacks
/// the links between switches. Null stands for a CPU, which passes nothing on.
std::vector<std::pair<hwloc_obj_t, hwloc_obj_t>> exported_links(hwloc_topology_t tree) {
  unsigned count = 1;
  hwloc_distances_s* matrix = nullptr;
  hwloc_distances_get_by_name(tree, "NVLinkBandwidth", &count, &matrix, 0);
  if (matrix == nullptr) return {};
  const auto end_of = [&](unsigned row) -> hwloc_obj_t {
    hwloc_obj_t object = matrix->objs[row];
    if (object != nullptr && object->type == HWLOC_OBJ_OS_DEVICE) object = object->parent;
    if (is_nvswitch(object)) return hwloc_get_root_obj(tree);
    return is_nvidia_gpu(object) ? object : nullptr;
  };
  std::vector<std::pair<hwloc_obj_t, hwloc_obj_t>> links;
  for (unsigned from = 0; from < matrix->nbobjs; ++from) {
    for (unsigned to = 0; to < matrix->nbobjs; ++to) {
      if (from == to || matrix->values[from * matrix->nbobjs + to] == 0) continue;
      links.emplace_back(end_of(from), end_of(to));
      links.emplace_back(end_of(to), end_of(from));
    }
  }
  hwloc_distances_release(tree, matrix);
  return links;
}

/// Whether an export would have had its links. hwloc has asked NVML for them since version 2.5.
bool would_record_links(hwloc_topology_t tree, const gpu_device& gpu) {
  const std::string version{info_of(hwloc_get_root_obj(tree), "hwlocVersion")};
  return !gpu.uuid.empty() && strverscmp(version.c_str(), "2.5") >= 0;
}

std::vector<gpu_device> read_hwloc(const std::string* xml) {
  const hwloc_tree tree = load_hwloc_tree(xml);
  std::vector<std::pair<gpu_device, hwloc_obj_t>> found;
  for (hwloc_obj_t next = nullptr; (next = hwloc_get_next_pcidev(tree.get(), next)) != nullptr;) {
    if (is_nvidia_gpu(next)) found.emplace_back(read_hwloc_gpu(tree.get(), next), next);
  }
  std::ranges::stable_sort(found, {}, [](const auto& one) { return pci_order(one.first); });
  const auto links = exported_links(tree.get());
  const auto end_at = [&](std::size_t at) {
    return at < found.size() ? found[at].second : hwloc_get_root_obj(tree.get());
  };
  const std::vector<int> groups = linked_groups(found.size() + 1, [&](auto from, auto to) {
    return std::ranges::count(links, std::pair{end_at(from), end_at(to)}) > 0;
  });
  std::vector<gpu_device> gpus;
  for (auto& [gpu, object] : found) {
    if (!links.empty() || would_record_links(tree.get(), gpu)) {
      gpu.nvlink_group = groups[gpus.size()];
    }
    gpus.push_back(gpu);
  }
  return gpus;
}

}  // namespace

std::vector<gpu_device> survey_hwloc(const std::string* xml) {
  return probe([xml] { return read_hwloc(xml); });
}

}  // namespace allot::runtime
