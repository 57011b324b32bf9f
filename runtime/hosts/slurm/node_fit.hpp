#pragma once

#include <unordered_map>

#include "hosts/slurm/node_table.hpp"
#include "hosts/slurm/tracked_job.hpp"

namespace allot::runtime::slurm {

/// Where Slurm would start a job, apart from GPUs: CPUs, memory, constraints, node lists and
/// reservations.
class node_fit {
 public:
  node_fit(const snapshot& seen, const node_table& nodes, const job_table& jobs)
      : seen_{seen}, nodes_{nodes}, jobs_{jobs} {}

  /// For the scheduler, which must not outlive this.
  [[nodiscard]] node_rule rule() const;

  /// Call the first before a snapshot is replaced, and the second once the scheduler's runs are in
  /// step with the new one.
  void forget();
  void refresh(instant now, const facts& view);

  /// False if the nodes that the job may use would be too few even if they were empty.
  [[nodiscard]] bool has_nodes(job_id id) const;

  /// Whether a run that the scheduler has just started can go ahead, beside all its others.
  [[nodiscard]] bool has_room(const facts& view, job_id id, const block& gpus) const;

 private:
  /// The nodes that suit a job, whatever runs on them.
  struct node_set {
    std::vector<bool> has{};
    bool is_all = true;
    int count = 0;
    int gpus = 0;
  };
  /// Jobs that this cannot tell apart have the same `node_set`.
  struct by_needs {
    bool operator()(const job_line* left, const job_line* right) const;
  };
  struct needs {
    /// Null for a replica, which has no record until it is submitted.
    const tracked_job* job = nullptr;
    const node_set* nodes = nullptr;
    std::optional<bool> narrows{};
  };

  [[nodiscard]] needs& needs_of(job_id id) const;
  [[nodiscard]] node_set nodes_for(const job_line& line) const;
  [[nodiscard]] bool is_demanding(const needs& of, int gpus) const;
  [[nodiscard]] bool narrows(const job_record& job) const;
  [[nodiscard]] bool allows(const facts& view, const job_record& job, node_id node) const;
  [[nodiscard]] bool permits(const needs& of, node_id node) const;
  [[nodiscard]] load load_of(job_id id, int gpus, node_id node) const;
  [[nodiscard]] load load_of_runs(const facts& view, node_id node) const;

  const snapshot& seen_;
  const node_table& nodes_;
  const job_table& jobs_;
  instant now_{};
  /// What is in use on each node apart from the scheduler's runs.
  std::vector<load> others_;
  std::vector<std::vector<const reservation_line*>> reservations_;
  /// A job that takes no more than this for each GPU fits wherever its GPUs do.
  load spare_per_gpu_;
  int most_threads_ = 1;

  mutable std::map<const job_line*, node_set, by_needs> node_sets_;
  mutable std::unordered_map<job_id, needs> needs_;
};

}  // namespace allot::runtime::slurm
