#pragma once

#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "topology/topology.hpp"

/// What each library knows of the GPUs. Each call runs in a child process of its own, and throws
/// `probe_error`.
namespace allot::runtime {

/// A library could not tell us. The message is a clause, such as "it gave no answer".
class probe_error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct driver_survey {
  std::string version{};
  std::vector<gpu_device> gpus{};
  /// The PCI addresses of those that are in MIG mode.
  std::vector<std::string> in_mig_mode{};
  /// Why a GPU that the driver counts is not in `gpus`.
  std::vector<std::string> notes{};
};

/// Every GPU, whatever `CUDA_VISIBLE_DEVICES` says, with its links.
[[nodiscard]] driver_survey survey_nvml();

/// Whether it loads, though it may not start.
[[nodiscard]] bool nvml_is_installed();

/// The devices of a process that has this one's environment, in CUDA's order.
[[nodiscard]] std::vector<gpu_device> survey_inherited_cuda();

/// The devices of a job that is given this `CUDA_VISIBLE_DEVICES`, or none, and PCI order.
[[nodiscard]] std::vector<gpu_device> survey_cuda(const std::optional<std::string>& visible);

inline constexpr const char* not_offered_by_cuda = "listed by NVML, but not offered by CUDA";

/// Sets each GPU's `cuda_index` and `absent` by what a job would get now, on a machine that has
/// `count` GPUs in all. Where CUDA fails, that is why a GPU is absent, and nothing is thrown.
void renumber_gpus(const std::vector<gpu_device*>& gpus, std::size_t count);

/// The NVIDIA GPUs on this machine's PCI buses, in order, with the CPUs and memory near them.
/// Given the text of an export, they are that machine's, with whatever else it records.
[[nodiscard]] std::vector<gpu_device> survey_hwloc(const std::string* xml = nullptr);

}  // namespace allot::runtime
