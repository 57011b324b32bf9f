#pragma once

#include <allot/runtime/detail/any_scheduler.hpp>

#include "daemon/command_handler.hpp"
#include "hosts/node/containment.hpp"
#include "hosts/node/job_store.hpp"
#include "hosts/node/log_folder.hpp"
#include "os/console.hpp"

namespace allot::runtime {

/// What the pieces of the node's host share.
struct node_state {
  daemon_base& base;
  topology& machine;
  const containment& fences;
  std::unique_ptr<any_scheduler> scheduler;
  /// Lets the scheduler decide, once the events that are ready have been delivered.
  std::function<void()> wake;
  job_store store{base.store, base.loop, last_ids_file(base.folder)};
  log_folder logs{base, store};

  [[nodiscard]] duration grace() const { return base.config.setup.options.time_slice.grace; }
};

/// The scheduler's one node.
inline constexpr node_id this_node = 0;

/// For an event that the scheduler should accept. A refusal is a fault in the host, and is logged.
inline void deliver(const status& answer) {
  if (!answer) tell("the scheduler refused an event: " + answer.message);
}

}  // namespace allot::runtime
