#pragma once

#include <bitset>
#include <set>

#include "hosts/node/run_manager.hpp"
#include "topology/gpu_monitor.hpp"

namespace allot::runtime {

/// Which GPUs can take work: drains, faults, and processes that allot did not start. It also flags
/// jobs that leave their GPUs idle. It reads the GPUs only while there is something to see.
class gpu_watch {
 public:
  /// `monitor` is null for GPUs that are not real.
  gpu_watch(node_state& node, const run_manager& runs, gpu_monitor* monitor);

  /// Tells the scheduler which GPUs are out.
  void update_scheduler();

  /// Calls `then` after a new reading, or without one if the driver does not answer.
  void after_reading(std::function<void()> then);

  /// Whether the last reading found nothing in the way on these GPUs.
  [[nodiscard]] bool are_clear(gpu_mask gpus) const { return (occupied_.to_ullong() & gpus) == 0; }

  void drain(std::vector<std::size_t> gpus, const std::string& by);
  /// Also puts up with the foreign processes that are there now.
  void restore(const std::vector<std::size_t>& gpus);

  [[nodiscard]] std::vector<gpu_entry> entries() const;
  [[nodiscard]] std::vector<std::string> warnings() const;

 private:
  enum class standing { in_use, held_back, failed };

  struct gpu_state {
    /// Why it is drained or failed. This outlasts a restart.
    std::string reason{};
    bool failed = false;
    std::vector<int> foreign{};
    std::set<int> tolerated{};
    standing told = standing::in_use;
  };

  struct open_request {
    std::function<void()> then{};
    subscription patience{};
  };

  void hear();
  void take_out(const gpu_fault& fault);
  void store(std::size_t gpu, const std::string& reason, bool failed);
  void set_reason(const std::vector<std::size_t>& gpus, const std::string& reason);
  void see_processes(std::size_t gpu, const gpu_reading& reading);
  void see_work(live_run& run, const std::vector<gpu_reading>& readings) const;
  void plan_reading();
  [[nodiscard]] const live_run* holder_of(std::size_t gpu) const;

  node_state& node_;
  const run_manager& runs_;
  gpu_monitor* monitor_;
  std::vector<gpu_state> gpus_;
  /// Those with foreign processes, and no run of ours.
  std::bitset<max_node_gpus> occupied_;
  /// A list, so that a timer can point at its request.
  std::list<open_request> requests_;
  /// A request has gone unanswered for too long.
  bool stalled_ = false;
  duration recheck_{};
  instant reading_due_ = never;
  subscription next_reading_;
  subscription listening_;
};

/// The GPUs that indices and UUIDs name; all of them for no names. Throws `input_error`.
[[nodiscard]] std::vector<std::size_t> gpus_called(const std::vector<std::string>& names,
                                                   const topology& machine);

}  // namespace allot::runtime
