#pragma once

#include <string>

/// What the driver's reports of trouble mean for a GPU.
namespace allot::runtime {

enum class fault_effect {
  /// It is a job's own doing, or the GPU has dealt with it.
  none,
  /// Nobody can tell, so the GPU starts nothing more until somebody has seen to it.
  drain,
  /// It needs a reset, and what runs there is lost.
  fail
};

struct gpu_fault {
  int gpu = 0;
  fault_effect effect = fault_effect::none;
  /// Such as `Xid 79 (fallen off the bus)`.
  std::string text{};
};

inline constexpr int xid_off_the_bus = 79;

/// `driver_advises` is whether the driver can say by itself that this GPU needs a reset.
[[nodiscard]] gpu_fault fault_of_xid(int gpu, int xid, bool driver_advises);

}  // namespace allot::runtime
