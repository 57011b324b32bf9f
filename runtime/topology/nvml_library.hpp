#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "topology/driver_library.hpp"

/// The part of NVML that allot uses, declared here so that the build needs no toolkit.
/// tests/topology/abi/ checks it against nvml.h.
namespace allot::runtime::nvml {

inline constexpr const char* library_name = "libnvidia-ml.so.1";

inline constexpr int not_supported = 3;
inline constexpr int no_permission = 4;
inline constexpr int insufficient_size = 7;
inline constexpr int timed_out = 10;
inline constexpr int gpu_is_lost = 15;
inline constexpr int reset_required = 16;

inline constexpr unsigned attach_no_gpu = 2;
inline constexpr unsigned mig_enabled = 1;
inline constexpr int p2p_over_nvlink = 2;
inline constexpr int p2p_ok = 0;
inline constexpr unsigned char fabric_in_progress = 2;
inline constexpr unsigned char fabric_completed = 3;
inline constexpr std::uint64_t xid_events = 8;

inline constexpr unsigned recovery_action_field = 230;
inline constexpr unsigned no_recovery = 0;
inline constexpr unsigned reset_gpu = 1;
inline constexpr unsigned reboot_node = 2;

using device = struct opaque_device*;
using event_set = struct opaque_event_set*;

struct pci_info {
  std::array<char, 16> short_address{};
  unsigned domain = 0;
  unsigned bus = 0;
  unsigned slot = 0;
  /// The device in the upper half, and the vendor in the lower.
  unsigned id = 0;
  unsigned subsystem = 0;
  std::array<char, 32> address{};
};

struct memory_info {
  std::uint64_t total = 0;
  std::uint64_t free = 0;
  std::uint64_t used = 0;
};

struct utilization_info {
  unsigned gpu = 0;
  unsigned memory = 0;
};

struct process_info {
  unsigned pid = 0;
  std::uint64_t memory = 0;
  unsigned gpu_instance = 0;
  unsigned compute_instance = 0;
};

struct event_info {
  device source = nullptr;
  std::uint64_t type = 0;
  std::uint64_t xid = 0;
  unsigned gpu_instance = 0;
  unsigned compute_instance = 0;
};

struct fabric_info {
  unsigned version = sizeof(fabric_info) | 2U << 24U;
  std::array<unsigned char, 16> cluster{};
  int status = 0;
  unsigned clique = 0;
  unsigned char state = 0;
  unsigned health = 0;
};

struct field_value {
  unsigned id = 0;
  unsigned scope = 0;
  std::int64_t time = 0;
  std::int64_t latency = 0;
  int type = 0;
  int status = 0;
  /// The first half of a union, which is all that a small number takes.
  unsigned value = 0;
  unsigned upper_half = 0;
};

struct library {
  /// Loads and starts it. With `one_by_one`, it holds only the GPUs whose handles are asked for.
  /// Throws `probe_error`.
  explicit library(bool one_by_one = false) {
    if (!one_by_one || nvmlInitWithFlags(attach_no_gpu) != 0) require(nvmlInit_v2());
  }

  /// What a status means, in the driver's words.
  [[nodiscard]] std::string explain(int status) const {
    if (status == call_missing) return "the driver is too old";
    const auto describe = reinterpret_cast<const char* (*)(int)>(dlsym(file, "nvmlErrorString"));
    const char* words = describe != nullptr ? describe(status) : nullptr;
    const std::string number = "NVML error " + std::to_string(status);
    // The toolkit's stub answers with a page of advice.
    const bool one_line = words != nullptr && std::strchr(words, '\n') == nullptr;
    return one_line ? words + (" (" + number + ")") : number;
  }

  /// Throws `probe_error` unless the status is success.
  void require(int status) const {
    if (status != 0) throw probe_error{explain(status)};
  }

  void* file = open_driver_library(library_name);
  driver_call<> nvmlInit_v2{file, "nvmlInit_v2"};
  driver_call<unsigned> nvmlInitWithFlags{file, "nvmlInitWithFlags"};
  driver_call<char*, unsigned> nvmlSystemGetDriverVersion{file, "nvmlSystemGetDriverVersion"};
  driver_call<unsigned*> nvmlDeviceGetCount_v2{file, "nvmlDeviceGetCount_v2"};
  driver_call<unsigned, device*> nvmlDeviceGetHandleByIndex_v2{file,
                                                               "nvmlDeviceGetHandleByIndex_v2"};
  driver_call<const char*, device*> nvmlDeviceGetHandleByPciBusId_v2{
      file, "nvmlDeviceGetHandleByPciBusId_v2"};
  driver_call<device, unsigned*> nvmlDeviceGetMinorNumber{file, "nvmlDeviceGetMinorNumber"};
  driver_call<device, int, field_value*> nvmlDeviceGetFieldValues{file, "nvmlDeviceGetFieldValues"};
  driver_call<device, char*, unsigned> nvmlDeviceGetName{file, "nvmlDeviceGetName"};
  driver_call<device, char*, unsigned> nvmlDeviceGetUUID{file, "nvmlDeviceGetUUID"};
  driver_call<device, pci_info*> nvmlDeviceGetPciInfo_v3{file, "nvmlDeviceGetPciInfo_v3"};
  driver_call<device, memory_info*> nvmlDeviceGetMemoryInfo{file, "nvmlDeviceGetMemoryInfo"};
  driver_call<device, unsigned*, unsigned*> nvmlDeviceGetMigMode{file, "nvmlDeviceGetMigMode"};
  driver_call<device, device, int, int*> nvmlDeviceGetP2PStatus{file, "nvmlDeviceGetP2PStatus"};
  driver_call<device, fabric_info*> nvmlDeviceGetGpuFabricInfoV{file,
                                                                "nvmlDeviceGetGpuFabricInfoV"};
  driver_call<device, utilization_info*> nvmlDeviceGetUtilizationRates{
      file, "nvmlDeviceGetUtilizationRates"};
  driver_call<device, unsigned*, process_info*> nvmlDeviceGetComputeRunningProcesses_v3{
      file, "nvmlDeviceGetComputeRunningProcesses_v3"};
  driver_call<event_set*> nvmlEventSetCreate{file, "nvmlEventSetCreate"};
  driver_call<device, std::uint64_t, event_set> nvmlDeviceRegisterEvents{
      file, "nvmlDeviceRegisterEvents"};
  driver_call<event_set, event_info*, unsigned> nvmlEventSetWait_v2{file, "nvmlEventSetWait_v2"};
};

}  // namespace allot::runtime::nvml
