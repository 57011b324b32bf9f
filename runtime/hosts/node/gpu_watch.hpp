#pragma once

#include <set>

#include "hosts/node/monitor_keeper.hpp"
#include "hosts/node/run_manager.hpp"
#include "topology/roster.hpp"

namespace allot::runtime {

/// Which GPUs can take work: drains, faults, doubts, and processes that allot did not start. It
/// also flags jobs that leave their GPUs idle. It reads the GPUs only while there is something to
/// see.
///
/// A *doubt* is whatever keeps allot from knowing that a job would work on a GPU. Nothing starts
/// there, what runs is left alone, and it ends by itself.
class gpu_watch {
 public:
  gpu_watch(node_state& node, const run_manager& runs);

  /// Tells the scheduler which GPUs are out.
  void update_scheduler();
  /// Nothing could start anywhere, so no job should have to make room.
  [[nodiscard]] bool all_in_doubt() const;

  /// Calls `then` after a new reading, or without one if the driver does not answer.
  void after_reading(std::function<void()> then) { monitor_.after_reading(std::move(then)); }
  /// Calls `then` when `are_clear`, and the machine's CUDA indices, are fresh.
  void before_start(std::function<void()> then) { monitor_.after_trying_cuda(std::move(then)); }
  [[nodiscard]] bool are_clear(gpu_mask gpus) const;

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
    gpu_reading seen{};
    std::vector<int> foreign{};
    std::set<int> tolerated{};
    /// It has foreign processes, and no run of ours.
    bool occupied = false;
    standing told = standing::in_use;
    std::string logged_doubt{};
  };

  void hear(const gpu_news& news);
  void take_out(const gpu_fault& fault);
  void store(std::size_t gpu, const std::string& reason, bool failed);
  void set_reason(const std::vector<std::size_t>& gpus, const std::string& reason);
  void see(std::size_t gpu, const gpu_reading& reading);
  void see_work(live_run& run) const;
  void log_doubts();
  void plan_reading();
  [[nodiscard]] const live_run* holder_of(std::size_t gpu) const;
  /// Empty too for a GPU that is out anyway.
  [[nodiscard]] std::string doubt_of(std::size_t gpu) const;

  node_state& node_;
  const run_manager& runs_;
  std::vector<gpu_state> gpus_;
  monitor_keeper monitor_;
  std::set<std::string> notes_;
  duration recheck_{};
  instant reading_due_ = never;
  subscription next_reading_;
};

}  // namespace allot::runtime
