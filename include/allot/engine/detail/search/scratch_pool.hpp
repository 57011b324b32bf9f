#pragma once

#include <allot/engine/detail/state/node_table.hpp>

namespace allot::detail {

/// The pool that a search builds up, starting from the open GPUs. Starting again costs what has
/// changed, and not a copy.
class scratch_pool {
 public:
  void reset(const node_table& nodes) {
    const std::uint64_t behind = nodes.changes() - seen_;
    if (pool_.nodes() != nodes.open().nodes() || behind > node_table::remembered ||
        behind + edited_.size() > pool_.nodes() / nodes_copied_for_one_edit) {
      pool_ = nodes.open();
    } else {
      for (const node_id node : edited_) pool_.set(node, nodes.open()[node]);
      for (; seen_ < nodes.changes(); ++seen_)
        pool_.set(nodes.changed(seen_), nodes.open()[nodes.changed(seen_)]);
    }
    edited_.clear();
    seen_ = nodes.changes();
  }

  void set(node_id node, gpu_mask gpus) {
    if (pool_[node] == gpus) return;
    pool_.set(node, gpus);
    edited_.push_back(node);
  }

  [[nodiscard]] const gpu_pool& gpus() const { return pool_; }

 private:
  static constexpr node_id nodes_copied_for_one_edit = 32;

  gpu_pool pool_;
  buffer<node_id> edited_;
  std::uint64_t seen_ = 0;
};

/// A pool that is built up from nothing. Emptying it costs what was put in.
class sparse_pool {
 public:
  void clear(const cluster& machines) {
    if (pool_.nodes() != machines.size()) pool_ = gpu_pool{machines};
    for (const node_id node : edited_) {
      if (node < pool_.nodes()) pool_.set(node, 0);
    }
    edited_.clear();
  }

  void set(node_id node, gpu_mask gpus) {
    if (pool_[node] == gpus) return;
    if (pool_[node] == 0) edited_.push_back(node);
    pool_.set(node, gpus);
  }

  [[nodiscard]] const gpu_pool& gpus() const { return pool_; }

 private:
  gpu_pool pool_;
  buffer<node_id> edited_;
};

}  // namespace allot::detail
