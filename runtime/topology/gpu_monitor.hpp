#pragma once

#include <set>

#include "topology/gpu_faults.hpp"
#include "topology/probe_process.hpp"

namespace allot::runtime {

/// One GPU at one moment.
struct gpu_reading {
  /// The percentage of the last second or so in which a kernel ran. Unknown does not mean idle.
  std::optional<int> utilization{};
  std::optional<std::int64_t> used_mib{};
  /// The ids of the compute processes that have it open.
  std::vector<int> processes{};
  /// Why nothing should start there for now, as a clause. `processes` may then be short.
  std::string doubt{};
  /// As in `gpu_device`. The index is from the last time that CUDA was asked.
  std::optional<int> cuda_index{};
  std::optional<int> minor{};
};

struct gpu_news {
  std::vector<gpu_fault> faults{};
  /// One for each `request_readings` that has been answered, in order, each with every GPU.
  std::vector<std::vector<gpu_reading>> answers{};
  /// Messages for the log, such as why a GPU's faults cannot be seen.
  std::vector<std::string> notes{};
  /// Why the monitor is about to end, if it knows.
  std::string failure{};
  /// The monitor has stopped for good, and open requests get no answer.
  bool ended = false;
};

/// Watches real GPUs through NVML, from a child process that sleeps until it is asked or a fault
/// occurs. So a hung driver blocks nobody, and an idle host never wakes.
class gpu_monitor {
 public:
  /// Forks, so make it while there is only one thread. The child ends with its parent. It never
  /// opens the GPUs that are `left_alone`, so they can be reset, and their readings are empty.
  explicit gpu_monitor(const topology& machine, const std::set<std::size_t>& left_alone = {});

  /// Readable when `news` has something. It stays the monitor's own.
  [[nodiscard]] int descriptor() const { return child_.descriptor(); }

  /// Asks for one reading of every GPU, and does not wait for it. `with_cuda` also tries whether a
  /// job could use each, and by which index, which takes as long as starting CUDA does.
  void request_readings(bool with_cuda = false) const;

  /// All that has arrived. If nothing has, it waits for at most `patience`.
  [[nodiscard]] gpu_news news(std::chrono::milliseconds patience = {});

  /// Its end comes as news, once the driver lets it go.
  void kill() const { child_.kill(); }

 private:
  probe_process child_;
};

}  // namespace allot::runtime
