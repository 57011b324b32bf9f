#pragma once

#include <allot/runtime/detail/any_scheduler.hpp>

#include "control/front_desk.hpp"
#include "node/job_store.hpp"
#include "node/log_folder.hpp"
#include "topology/topology.hpp"

namespace allot::runtime {

/// What the pieces of the node's host share.
struct node_parts {
  daemon_base& base;
  const topology& machine;
  std::unique_ptr<any_scheduler> scheduler;
  /// Lets the scheduler decide, once the events that are ready have been delivered.
  std::function<void()> wake;
  job_store store{base.store, base.loop};
  log_folder logs{base, store};
};

/// The scheduler's one node.
inline constexpr node_id this_node = 0;

/// Whether the bit of that GPU is set.
[[nodiscard]] constexpr bool has_gpu(gpu_mask gpus, std::size_t gpu) {
  return ((gpus >> gpu) & 1U) != 0;
}

/// For an event that the scheduler should accept. A refusal is a fault in the host, and is logged.
inline void deliver(const status& answer) {
  if (!answer) tell("the scheduler refused an event: " + answer.message);
}

}  // namespace allot::runtime
