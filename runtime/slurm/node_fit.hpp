#pragma once

#include "slurm/node_table.hpp"
#include "slurm/tracked_job.hpp"

namespace allot::runtime::slurm {

/// Where Slurm would start a job, apart from GPUs: CPUs, memory, constraints, node lists and
/// reservations.
class node_fit {
 public:
  node_fit(const snapshot& seen, const node_table& nodes, const job_table& jobs)
      : seen_{seen}, nodes_{nodes}, jobs_{jobs} {}

  /// For the scheduler, which must not outlive this.
  [[nodiscard]] node_rule rule() const;

  /// Call it after each snapshot, once the scheduler's runs are in step with Slurm's.
  void refresh(const facts& view);

  /// Whether a run that the scheduler has just started can go ahead, beside all its others.
  [[nodiscard]] bool has_room(const facts& view, job_id id, const block& gpus) const;

 private:
  [[nodiscard]] bool narrows(const job_record& job) const;
  [[nodiscard]] bool allows(const facts& view, const job_record& job, node_id node) const;
  [[nodiscard]] bool permits(job_id id, node_id node, instant now) const;
  [[nodiscard]] const tracked_job* find(job_id id) const;
  [[nodiscard]] load load_of(job_id id, int gpus, node_id node) const;
  [[nodiscard]] load load_of_runs(const facts& view, node_id node) const;

  const snapshot& seen_;
  const node_table& nodes_;
  const job_table& jobs_;
  /// What is in use on each node apart from the scheduler's runs.
  std::vector<load> others_;
  /// A job that takes no more than this for each GPU fits wherever its GPUs do.
  load spare_per_gpu_;
  int most_threads_ = 1;
  bool all_open_ = true;
};

}  // namespace allot::runtime::slurm
