#pragma once

#include <allot/engine/detail/state/node_table.hpp>

namespace allot::detail {

/// The pool that a search builds up, starting from the open GPUs. Starting again costs what has
/// changed, and not a copy.
class scratch_pool {
 public:
  void reset(const node_table& nodes) {
    if (pool_.nodes() != nodes.open().nodes()) {
      pool_ = nodes.open();
      edited_.reserve(pool_.nodes());
    }
    const auto restore = [&](node_id node) { pool_.set(node, nodes.open()[node]); };
    std::ranges::for_each(edited_, restore);
    edited_.clear();
    nodes.each_changed(seen_, restore);
  }

  void set(node_id node, gpu_mask gpus) {
    if (pool_[node] == gpus) return;
    pool_.set(node, gpus);
    edited_.push_back(node);
  }

  [[nodiscard]] const gpu_pool& gpus() const { return pool_; }

 private:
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
