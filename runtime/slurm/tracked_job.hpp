#pragma once

#include <allot/core/job.hpp>
#include <allot/core/past.hpp>
#include <allot/runtime/fields.hpp>
#include <map>

#include "slurm/snapshot.hpp"

namespace allot::runtime::slurm {

/// A run that the scheduler has. It is starting until Slurm is seen to run it.
struct live_run {
  run_id id{};
  /// Its place in the scheduler's books.
  block gpus{};
  bool funded = true;
  /// When Slurm took the release, and how often it has refused it.
  std::optional<instant> released{};
  int refusals = 0;
  bool hurried = false;
  std::optional<instant> slurm_start{};
  /// The cause of its notice, and when the signal went out.
  std::optional<cause> notice{};
  std::optional<instant> signalled{};

  [[nodiscard]] bool is_starting() const { return !slurm_start; }
};

/// What makes a job a service's replica.
struct replica_role {
  std::string service{};
  int port = 0;
};

/// All that allot knows of one of Slurm's jobs, or of one task of an array.
struct tracked_job {
  /// Its record in the latest snapshot. Null for a replica that was submitted since.
  const job_line* line = nullptr;
  job_past past{};
  std::optional<live_run> run{};
  std::optional<replica_role> replica{};
  /// The GPUs of allot's nodes that it holds, if it belongs to another partition.
  block borrowed{};

  /// What the scheduler was last asked for it, and why it said no, if it did.
  std::optional<job<fields>> asked{};
  std::string refusal{};
  /// Why it waits in the scheduler's queue, or else outside it.
  cause why = cause::none;
  std::string note{};
  instant shown_at{};

  /// After a release that Slurm did not act on, it sits out, and then shuns those nodes a while.
  int stalls = 0;
  std::string stall_reason{};
  instant retry_at{};
  std::vector<std::string> shunned{};

  [[nodiscard]] bool is_at(stage wanted) const { return line != nullptr && line->stage == wanted; }
};

using job_table = std::map<job_id, tracked_job>;

}  // namespace allot::runtime::slurm
