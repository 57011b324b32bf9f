#pragma once

#include <allot/runtime/detail/any_scheduler.hpp>
#include <map>

#include "hosts/slurm/snapshot.hpp"

namespace allot::runtime::slurm {

/// Slurm's nodes as a cluster. Each takes its cost from the first of `priced` with its name, or
/// else with its model. Throws `config_error`.
[[nodiscard]] cluster as_cluster(const std::vector<node_line>& nodes, const cluster& priced);

/// Slurm's nodes, by the scheduler's ids. It keeps the scheduler's nodes in step with them.
class node_table {
 public:
  /// `machines` are those that the scheduler starts with.
  node_table(const cluster& machines, cluster priced);

  /// Adds new nodes. One that has gone, or has other GPUs now, is closed, and removed once empty.
  /// One with other CPUs or memory works on, and is entered anew once it is idle. Returns whether
  /// it added or removed any.
  bool follow(instant now, const std::vector<node_line>& listed, any_scheduler& engine);

  /// Passes on which nodes are drained or down, and which GPUs other partitions' jobs hold.
  void tell_health(instant now, any_scheduler& engine);
  void set_borrowed(const block& gpus, bool borrowed);

  [[nodiscard]] node_id size() const { return static_cast<node_id>(nodes_.size()); }
  [[nodiscard]] const node_line& operator[](node_id node) const { return nodes_[node].line; }
  [[nodiscard]] std::optional<node_id> find(const std::string& name) const;
  [[nodiscard]] std::vector<std::string> names_of(const block& gpus) const;

  /// The CPUs and memory with which the scheduler has the node. Slurm's may have changed since.
  [[nodiscard]] const load& capacity(node_id node) const { return nodes_[node].capacity; }

  /// One node of each model and size, with its `capacity` as its total.
  [[nodiscard]] std::span<const node_line> kinds() const { return kinds_; }

  /// The most GPUs on a node of this model, or of any if it is empty.
  [[nodiscard]] int largest(const std::string& model) const;

  /// What Slurm granted, as far as it lies on these nodes.
  [[nodiscard]] block as_block(const allocation& granted) const;

  /// Where to enter GPUs that Slurm granted to `job` in the scheduler's books. Empty if a node
  /// seems to have too few left.
  ///
  /// That is where they really are, unless they are promised to another run. The GPUs of a node are
  /// alike to Slurm, so the promise is then kept, and the job is booked on those `chosen` for it.
  /// So is a job that was lent reserved GPUs, since the reservation counts on its CPUs and memory.
  [[nodiscard]] std::optional<block> book(const facts& view, job_id job, const block& granted,
                                          const block& chosen) const;

  /// One for each node that takes no work, or has more than the scheduler can hand out.
  [[nodiscard]] std::vector<std::string> warnings() const;

 private:
  struct entry {
    node_line line{};
    load capacity{};
    gpu_mask borrowed = 0;
    /// What the scheduler was last told.
    gpu_mask out = 0;
    bool failed = false;
  };

  void enter(const node& added);
  bool remove_if_resized(instant now, const node_line& line, any_scheduler& engine);
  void list_kinds();
  [[nodiscard]] gpu_mask unheld(const facts& view, node_id node) const;

  cluster priced_;
  std::vector<entry> nodes_;
  std::map<std::string, node_id> ids_;
  std::vector<node_line> kinds_;
};

}  // namespace allot::runtime::slurm
