#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <map>

#include "text/text.hpp"
#include "topology/gpu_facts.hpp"
#include "topology/surveys.hpp"

namespace allot::runtime {
namespace {

const gpu_device* gpu_with(const std::vector<gpu_device>& gpus, std::string gpu_device::*field,
                           const std::string& value) {
  const auto found = std::ranges::find(gpus, value, field);
  return found != gpus.end() ? &*found : nullptr;
}

/// Joins what the three libraries say. Any of them may fail, and only CUDA is essential.
class detection {
 public:
  topology run() && {
    const std::string no_hwloc = failure_of([&] { on_bus_ = survey_hwloc(); });
    const std::string no_nvml = failure_of([&] { driver_ = survey_nvml(); });
    const std::string no_cuda = failure_of([&] { ask_cuda(); });
    machine_.watched = no_nvml.empty() || nvml_is_installed();
    if (!no_hwloc.empty()) {
      machine_.notes.push_back("hwloc failed, so jobs are not bound near their GPUs: " + no_hwloc);
    }
    if (!no_cuda.empty()) {
      machine_.notes.push_back("the CUDA driver cannot be used: " + no_cuda);
      wait_for_cuda(no_nvml.empty() ? driver_.gpus : on_bus_);
    } else {
      if (!no_nvml.empty()) {
        machine_.notes.push_back(
            "NVML cannot be used, so NVLink, idle GPUs and faults are not seen: " + no_nvml);
        take_cuda_for_nvml();
      }
      for (const gpu_device& gpu : driver_.gpus) consider(gpu);
      number_gpus();
    }
    if (no_cuda.empty() || no_nvml.empty()) place_lost_gpus();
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
    if (visible_list_ != nullptr) visible_ = survey_inherited_cuda();
  }

  /// It may only be the fabric that is not up yet, so those that NVML names keep their places.
  void wait_for_cuda(const std::vector<gpu_device>& gpus) {
    const std::string why = "CUDA is needed to tell which device a job would get";
    for (gpu_device gpu : gpus) {
      gpu.absent = why;
      gpu.uuid.empty() || visible_list_ != nullptr ? leave_out(gpu, why) : consider(gpu);
    }
  }

  void take_cuda_for_nvml() {
    driver_.gpus = in_cuda_;
    for (const gpu_device& gpu : in_cuda_) {
      if (gpu.name.find(" MIG ") != std::string::npos) driver_.in_mig_mode.push_back(gpu.pci);
    }
  }

  void consider(gpu_device gpu) {
    if (std::ranges::count(driver_.in_mig_mode, gpu.pci) > 0) {
      return leave_out(gpu, "in MIG mode, and allot hands out only whole GPUs");
    }
    if (visible_list_ != nullptr && gpu_with(visible_, &gpu_device::uuid, gpu.uuid) == nullptr) {
      return leave_out(gpu, "not in CUDA_VISIBLE_DEVICES, which is " + in_quotes(visible_list_));
    }
    if (const gpu_device* placed = gpu_with(on_bus_, &gpu_device::pci, gpu.pci)) {
      gpu.numa = placed->numa;
      gpu.cpus = placed->cpus;
    }
    machine_.gpus.push_back(std::move(gpu));
  }

  /// Where CUDA lists every GPU, its order gives the indices.
  void number_gpus() {
    const std::size_t count = driver_.gpus.size() + driver_.notes.size();
    const bool plain = driver_.in_mig_mode.empty() && in_cuda_.size() == count;
    std::vector<gpu_device*> open;
    for (gpu_device& gpu : machine_.gpus) {
      const gpu_device* listed = gpu_with(in_cuda_, &gpu_device::uuid, gpu.uuid);
      if (plain && listed != nullptr) {
        gpu.cuda_index = static_cast<int>(listed - in_cuda_.data());
      } else {
        gpu.absent = not_offered_by_cuda;
        open.push_back(&gpu);
      }
    }
    renumber_gpus(open, count);
  }

  /// NVML counts a lost GPU, but does not say where it is. A container has other GPUs on its bus
  /// that the driver does not offer, and then there is no telling them apart.
  void place_lost_gpus() {
    const std::string why = "on the PCI bus, but not offered by the driver";
    std::vector<gpu_device> unoffered = on_bus_;
    std::erase_if(unoffered, [this](const gpu_device& gpu) {
      return gpu_with(driver_.gpus, &gpu_device::pci, gpu.pci) != nullptr;
    });
    const bool known = visible_list_ == nullptr && unoffered.size() == driver_.notes.size();
    if (!known) machine_.unplaced = static_cast<int>(driver_.notes.size());
    for (gpu_device& gpu : unoffered) {
      gpu.absent = why;
      known ? consider(gpu) : leave_out(gpu, why);
    }
    std::ranges::sort(machine_.gpus, {}, pci_order);
  }

  void leave_out(const gpu_device& gpu, const std::string& why) {
    left_out_[why].push_back(gpu.pci);
  }

  topology finish() {
    machine_.driver_version = driver_.version;
    machine_.notes.insert(machine_.notes.end(), driver_.notes.begin(), driver_.notes.end());
    for (const gpu_device& gpu : machine_.gpus) {
      if (!gpu.absent.empty()) leave_out(gpu, gpu.absent);
    }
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
  const char* visible_list_ = std::getenv("CUDA_VISIBLE_DEVICES");  // NOLINT(concurrency-mt-unsafe)
  std::vector<gpu_device> visible_;
  std::map<std::string, std::vector<std::string>> left_out_;
  topology machine_{.real = true};
};

}  // namespace

topology detect_topology() { return detection{}.run(); }

}  // namespace allot::runtime
