#pragma once

#include <allot/detail/slab.hpp>
#include <allot/engine/records.hpp>
#include <allot/policy/detail/horizon/annealer.hpp>
#include <deque>
#include <optional>

namespace allot::detail {

/// What the planner keeps from one decision to the next.
struct planner_memory {
  /// The job that goes first and cannot start, and the block that is being kept for it.
  struct pin {
    job_id job = 0;
    std::uint64_t sequence = 0;
    block gpus{};
    instant from{};

    void persist(auto& archive) { archive(job, sequence, gpus, from); }
  };

  /// A job's place in the last plan, from which the next search begins.
  struct hint {
    std::uint64_t sequence = 0;
    std::size_t position = 0;
    bool high = false;

    void persist(auto& archive) { archive(sequence, position, high); }
  };

  struct candidate {
    job_handle job = job_handle::none;
    account_id account{};
    int width = 0;
    std::uint64_t sequence = 0;
    /// The value that it loses by waiting, for each GPU-hour that it takes.
    double urgency = 0;
    /// Its place in an earlier order, while it is being sorted.
    std::size_t rank = 0;
    /// Whether it prefers the highest GPUs.
    bool high = false;
  };

  word_layout layout{};
  std::deque<block_menu> menus{};
  std::optional<pin> pinned{};
  table<job_handle, hint> hints{};
  /// Search is earned with time, so that a flood of events does not multiply its cost.
  double credit = 0;
  instant credited_at = -forever;

  // Buffers.
  annealer search{};
  grid base{};
  grid trial{};
  gpu_pool pool{};
  std::vector<candidate> candidates{};
  std::vector<candidate> unfunded{};
  std::vector<candidate> reordered{};
  std::vector<grid_job> jobs{};
  std::vector<gene> order{};
  std::vector<grid_guard> guards{};
  std::vector<instant> edges{};
  std::vector<int> service_gpus{};
  std::vector<int> steady_gpus{};

  void persist(auto& archive) { archive(pinned, hints, credit, credited_at, search); }
};

}  // namespace allot::detail
