#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace allot::runtime {

/// One GPU. Text is empty, and a number absent, where it is unknown. A new field must be listed
/// in `probe_process.hpp` too.
struct gpu_device {
  /// Such as `H100`. A GPU of another kind goes by its `name`.
  std::string model{};
  /// As the driver gives it, such as `NVIDIA H100 80GB HBM3`.
  std::string name{};
  /// Such as `0000:53:00.0`.
  std::string pci{};
  std::string uuid{};
  std::optional<std::int64_t> memory_mib{};
  /// The nearest NUMA node and CPUs, as the operating system numbers them.
  std::optional<int> numa{};
  std::vector<int> cpus{};
  /// GPUs that NVLink joins have the same number. One with no link has a number to itself.
  std::optional<int> nvlink_group{};
  /// The NVLink domain that it shares with other hosts, as in an NVL72 rack.
  std::string fabric{};
  /// What selects it in `CUDA_VISIBLE_DEVICES`, in PCI order. If absent, only its UUID does.
  std::optional<int> cuda_index{};
  /// The N of its `/dev/nvidiaN`.
  std::optional<int> minor{};
  /// Why it cannot be used for now, if it cannot. It keeps its place, so no other's index shifts.
  std::string absent{};

  /// What to store and report it by: its UUID or, in an export without one, its PCI address.
  [[nodiscard]] const std::string& identity() const { return uuid.empty() ? pci : uuid; }
};

/// The GPUs that a machine can hand out.
struct topology {
  /// In PCI order. Everything else refers to a GPU by its place here.
  std::vector<gpu_device> gpus{};
  /// Whether they are this machine's own, so that they can be watched, and jobs bound near them.
  bool real = false;
  /// Whether NVML is there to watch them.
  bool watched = false;
  /// How many are lost and have no place in `gpus`, so that those after them have shifted.
  int unplaced = 0;
  std::string driver_version{};
  /// Messages for the user: which GPUs are left out and why, or why there are none.
  std::vector<std::string> notes{};
};

inline constexpr const char* no_gpu_advice =
    "there is no GPU to hand out; to try allot without one, run `allot serve --virtual-gpus 8`";

/// This machine's GPUs, without those in MIG mode or hidden by `CUDA_VISIBLE_DEVICES`. Having none
/// is no error. The libraries load in child processes, so call it while there is only one thread.
[[nodiscard]] topology detect_topology();

/// The GPUs of an hwloc export. Throws `input_error`.
[[nodiscard]] topology read_topology(const std::string& file);

/// GPUs that do not exist, with UUIDs that are the same on every call. Throws `input_error`.
[[nodiscard]] topology virtual_topology(int gpus);

}  // namespace allot::runtime
