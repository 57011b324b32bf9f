#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <map>

#include "text/text.hpp"
#include "topology/surveys.hpp"

namespace allot::runtime {
namespace {

const gpu_device* gpu_with(const std::vector<gpu_device>& gpus, std::string gpu_device::*field,
                           const std::string& value) {
  const auto found = std::ranges::find(gpus, value, field);
  return found != gpus.end() ? &*found : nullptr;
}

/// The UUID of the one device that a job gets with this `CUDA_VISIBLE_DEVICES`, if it gets one.
std::string uuid_selected_by(const std::string& visible) {
  try {
    const std::vector<gpu_device> gpus = survey_cuda(visible);
    return gpus.size() == 1 ? gpus.front().uuid : "";
  } catch (const probe_error&) {
    return {};
  }
}

/// Joins what the three libraries say. Any of them may fail, and only CUDA is essential.
class detection {
 public:
  topology run() && {
    const std::string no_hwloc = failure_of([&] { on_bus_ = survey_hwloc(); });
    const std::string no_nvml = failure_of([&] { driver_ = survey_nvml(); });
    const std::string no_cuda = failure_of([&] { ask_cuda(); });
    if (!no_hwloc.empty()) {
      machine_.notes.push_back("hwloc failed, so jobs are not bound near their GPUs: " + no_hwloc);
    }
    if (!no_cuda.empty()) {
      machine_.notes.push_back("the CUDA driver cannot be used: " + no_cuda);
      for (const gpu_device& gpu : no_nvml.empty() ? driver_.gpus : on_bus_) {
        leave_out(gpu, "CUDA is needed to tell which device a job would get");
      }
      return finish();
    }
    if (!no_nvml.empty()) {
      machine_.notes.push_back(
          "NVML cannot be used, so NVLink, idle GPUs and faults are not seen: " + no_nvml);
      take_cuda_for_nvml();
    }
    number_gpus();
    for (const gpu_device& gpu : driver_.gpus) consider(gpu);
    for (const gpu_device& gpu : on_bus_) {
      if (gpu_with(driver_.gpus, &gpu_device::pci, gpu.pci) == nullptr) {
        leave_out(gpu, "on the PCI bus, but not offered by the driver");
      }
    }
    return finish();
  }

 private:
  template <class Ask>
  static std::string failure_of(Ask ask) {
    try {
      ask();
      return {};
    } catch (const probe_error& failure) {
      return failure.what();
    }
  }

  void ask_cuda() {
    in_cuda_ = survey_cuda(std::nullopt);
    // Only CUDA knows what the variable means: indices in its own order, UUIDs or their prefixes.
    if (const char* list = std::getenv("CUDA_VISIBLE_DEVICES")) {  // NOLINT(concurrency-mt-unsafe)
      visible_list_ = list;
      visible_ = survey_inherited_cuda();
    }
  }

  void take_cuda_for_nvml() {
    driver_.gpus = in_cuda_;
    for (const gpu_device& gpu : in_cuda_) {
      if (gpu.name.find(" MIG ") != std::string::npos) driver_.in_mig_mode.push_back(gpu.pci);
    }
  }

  /// A MIG instance, or a GPU that CUDA passes over, can shift the list against the indices that
  /// select from it. Then each index is tried as a job would use it.
  void number_gpus() {
    const std::size_t count = driver_.gpus.size() + driver_.notes.size();
    const bool plain = driver_.in_mig_mode.empty() && in_cuda_.size() == count;
    for (std::size_t index = 0; index < count; ++index) {
      indices_.emplace(plain ? in_cuda_[index].uuid : uuid_selected_by(std::to_string(index)),
                       static_cast<int>(index));
    }
  }

  void consider(gpu_device gpu) {
    if (std::ranges::count(driver_.in_mig_mode, gpu.pci) > 0) {
      return leave_out(gpu, "in MIG mode, and allot hands out only whole GPUs");
    }
    if (visible_list_ && gpu_with(visible_, &gpu_device::uuid, gpu.uuid) == nullptr) {
      return leave_out(gpu, "not in CUDA_VISIBLE_DEVICES, which is " + in_quotes(*visible_list_));
    }
    if (const auto index = indices_.find(gpu.uuid); index != indices_.end()) {
      gpu.cuda_index = index->second;
    } else if (uuid_selected_by(gpu.uuid) != gpu.uuid) {
      return leave_out(gpu, "listed by NVML, but not offered by CUDA");
    }
    if (const gpu_device* placed = gpu_with(on_bus_, &gpu_device::pci, gpu.pci)) {
      gpu.numa = placed->numa;
      gpu.cpus = placed->cpus;
    }
    machine_.gpus.push_back(std::move(gpu));
  }

  void leave_out(const gpu_device& gpu, const std::string& why) {
    left_out_[why].push_back(gpu.pci);
  }

  topology finish() {
    machine_.driver_version = driver_.version;
    machine_.notes.insert(machine_.notes.end(), driver_.notes.begin(), driver_.notes.end());
    for (const auto& [why, addresses] : left_out_) {
      const bool one = addresses.size() == 1;
      machine_.notes.push_back(fmt::format("the {} at {} {} left out: {}", one ? "GPU" : "GPUs",
                                           fmt::join(addresses, ", "), one ? "is" : "are", why));
    }
    return std::move(machine_);
  }

  std::vector<gpu_device> on_bus_;
  driver_survey driver_;
  std::vector<gpu_device> in_cuda_;
  std::optional<std::string> visible_list_;
  std::vector<gpu_device> visible_;
  std::map<std::string, int> indices_;
  std::map<std::string, std::vector<std::string>> left_out_;
  topology machine_{.real = true};
};

}  // namespace

topology detect_topology() { return detection{}.run(); }

}  // namespace allot::runtime
