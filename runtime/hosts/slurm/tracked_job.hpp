#pragma once

#include <allot/core/past.hpp>
#include <allot/runtime/fields.hpp>
#include <map>

#include "daemon/replica_health.hpp"
#include "hosts/slurm/snapshot.hpp"
#include "hosts/slurm/submit_options.hpp"

namespace allot::runtime::slurm {

/// What Slurm has said of a job's options, since allot began to ask.
struct option_inquiry {
  instant began{};
  std::optional<submit_options> from_script{};
  std::optional<submit_options> from_line{};
  /// Whether Slurm had the command line.
  bool has_line = false;
};

/// A run that the scheduler has. It is starting until Slurm is seen to run it.
struct live_run {
  run_id id{};
  /// Its place in the scheduler's books.
  block gpus{};
  bool funded = true;
  /// When Slurm took the release, and how often it has refused it.
  std::optional<instant> released{};
  int refusals = 0;
  std::string last_refusal{};
  bool boosted = false;
  std::optional<instant> slurm_start{};
  /// The cause of its notice, and when the signal went out.
  std::optional<cause> notice{};
  std::optional<instant> signalled{};
  bool script_awaits_signal = false;
  std::optional<option_inquiry> inquiry{};

  [[nodiscard]] bool is_starting() const { return !slurm_start; }
};

/// What makes a job a service's replica.
struct replica_role {
  std::string service{};
  int port = 0;
  replica_health health{};
  /// When it was to leave, which is before its signal if it waited for its balancer.
  instant dismissed = never;
};

/// One of Slurm's jobs, or of one task of an array.
struct tracked_job {
  /// Its record in the latest snapshot. Null for a replica that was submitted since.
  const job_line* line = nullptr;
  job_past past{};
  std::optional<live_run> run{};
  std::optional<replica_role> replica{};
  /// The GPUs of allot's nodes that it holds, if it belongs to another partition.
  block borrowed{};
  /// Nodes that it keeps off for a while, since Slurm did not start it there.
  std::vector<std::string> avoided{};
  /// Why Slurm may well not start it, if so. Nobody is interrupted for such a job.
  std::string doubt{};

  [[nodiscard]] bool is_at(stage wanted) const { return line != nullptr && line->stage == wanted; }
};

using job_table = std::map<job_id, tracked_job>;

/// Why the job's `--dependency` keeps it waiting, as a clause, or empty if it is met.
///
/// Slurm looks at a held job's dependencies only about once a minute, and strikes out those that
/// are met. This answers sooner wherever the other jobs are still listed. Slurm checks again when
/// the job is released, so a wrong yes starts nothing.
[[nodiscard]] std::string unmet_dependency(job_id id, const job_table& jobs, instant now);

}  // namespace allot::runtime::slurm
