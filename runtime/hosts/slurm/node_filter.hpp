#pragma once

#include <unordered_map>

#include "hosts/slurm/node_table.hpp"
#include "hosts/slurm/tracked_job.hpp"

namespace allot::runtime::slurm {

/// Keeps a job off nodes where Slurm would not start it, for reasons that no request can give the
/// scheduler: constraints, node lists, reservations, and wanting all of nodes that differ in size.
/// It also keeps a job that Slurm may well not start to nodes that have room for it.
class node_filter {
 public:
  node_filter(const snapshot& seen, const node_table& nodes, const job_table& jobs)
      : seen_{seen}, nodes_{nodes}, jobs_{jobs} {}

  /// For the scheduler's `host_rules`.
  [[nodiscard]] bool narrows(const job_record& job) const;
  [[nodiscard]] bool allows(const facts& view, const job_record& job, node_id node) const;

  /// Call the first before a snapshot is replaced, and the second once the nodes are in step with
  /// the new one.
  void forget();
  void refresh(instant now, const facts& view, duration time_to_leave);

  /// False if the nodes that the job may use would be too few even if they were empty.
  [[nodiscard]] bool has_nodes(job_id id) const;

  /// Whether the job may use all these nodes, whatever runs on them.
  [[nodiscard]] bool permits(job_id id, const block& gpus) const;

  /// The time limit with which Slurm would start a resumable job on these nodes, if that is less
  /// than its own: for a reservation, its deadline or the partition's `MaxTime`.
  [[nodiscard]] std::optional<duration> cut_limit(const job_line& line, const block& gpus) const;

 private:
  /// The nodes that suit a job, whatever runs on them.
  struct node_set {
    std::vector<bool> has{};
    bool is_all = true;
    int count = 0;
    int gpus = 0;
    /// Those with room for one of the job's parts just now.
    int ready = 0;
  };
  /// Jobs that this cannot tell apart have the same `node_set`.
  struct by_needs {
    bool by_owner = false;

    bool operator()(const job_line* left, const job_line* right) const;
  };
  struct needs {
    /// Null for a replica, which has no record until it is submitted.
    const tracked_job* job = nullptr;
    const node_set* nodes = nullptr;
  };

  [[nodiscard]] const needs& needs_of(job_id id) const;
  [[nodiscard]] node_set nodes_for(const job_line& line) const;
  [[nodiscard]] node_set nodes_meeting(const std::string& constraint, const job_line& line) const;
  [[nodiscard]] bool is_in_time(const job_line& line, instant end) const;
  [[nodiscard]] bool reservations_permit(const job_line& line, node_id node) const;
  [[nodiscard]] bool is_too_small(const node_line& node, const job_line& line) const;
  [[nodiscard]] bool permits(const needs& of, node_id node) const;
  [[nodiscard]] load unasked(const job_line& line, const job_record& job, int node_gpus,
                             const load& capacity) const;

  const snapshot& seen_;
  const node_table& nodes_;
  const job_table& jobs_;
  instant now_{};
  duration time_to_leave_{};
  std::vector<std::vector<const reservation_line*>> reservations_;
  std::vector<int> free_gpus_;

  mutable std::map<const job_line*, node_set, by_needs> node_sets_;
  mutable std::unordered_map<job_id, needs> needs_;
};

}  // namespace allot::runtime::slurm
