#pragma once

#include "control/serve_config.hpp"
#include "slurm/orders.hpp"

/// A service's replicas, as Slurm jobs.
namespace allot::runtime::slurm {

/// The `Comment` of each. A job that has it, and that allot does not want, is cancelled.
inline constexpr std::string_view replica_comment = "a replica of an allot service";

/// The batch script of each. The command goes in its arguments, so the shell never reads it.
inline constexpr std::string_view replica_script = "#!/bin/sh\nexec \"$@\"\n";

/// Replicas take the lowest port from here up that no other replica has.
inline constexpr int first_replica_port = 24000;

/// The least time from the loss of a replica to the next, so that a broken one does not spin.
inline constexpr duration relaunch_pause = std::chrono::seconds{5};

struct replica_job {
  std::string partition{};
  std::string script_file{};
  std::vector<std::string> nodes{};
  int gpus = 0;
  int port = 0;
};

/// The `sbatch` that queues a replica as the service's user, and prints its id.
[[nodiscard]] launch submit_replica(const serve_config& config, std::size_t service,
                                    const replica_job& wanted);

}  // namespace allot::runtime::slurm
