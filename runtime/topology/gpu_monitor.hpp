#pragma once

#include "topology/probe_process.hpp"

namespace allot::runtime {

/// One GPU at one moment.
struct gpu_reading {
  /// The percentage of the last second or so in which a kernel ran. Unknown does not mean idle.
  std::optional<int> utilization{};
  /// The ids of the compute processes that have it open.
  std::vector<int> processes{};
};

struct gpu_fault {
  int gpu = 0;
  /// Whether the GPU should take no more work until somebody has seen to it.
  bool fatal = false;
  /// Such as `Xid 79 (fallen off the bus)`.
  std::string text{};
};

struct gpu_news {
  std::vector<gpu_fault> faults{};
  /// One for each `request_readings` that has been answered, in order, each with every GPU.
  std::vector<std::vector<gpu_reading>> answers{};
  /// Messages for the log, such as why a GPU's faults cannot be seen.
  std::vector<std::string> notes{};
  /// The monitor has stopped for good, and open requests get no answer.
  bool ended = false;
};

/// Watches real GPUs through NVML, from a child process that sleeps until it is asked or a fault
/// occurs. So a hung driver blocks nobody, and an idle host never wakes.
class gpu_monitor {
 public:
  /// Forks, so make it while there is only one thread. The child ends with its parent.
  explicit gpu_monitor(const topology& machine);

  /// Readable when `news` has something. It stays the monitor's own.
  [[nodiscard]] int descriptor() const { return child_.descriptor(); }

  /// Asks for one reading of every GPU, and does not wait for it.
  void request_readings() const { child_.request(); }

  /// All that has arrived. If nothing has, it waits for at most `patience`.
  [[nodiscard]] gpu_news news(std::chrono::milliseconds patience = {});

 private:
  probe_process child_;
};

}  // namespace allot::runtime
