#pragma once

#include <allot/engine/detail/holdings.hpp>

namespace allot::detail {

/// The pool that a search builds up, starting from the open GPUs. Starting again costs what has
/// changed, and not a copy.
class scratch_pool {
 public:
  [[gnu::noinline]] void reset(const holdings& held) {
    const std::uint64_t behind = held.changes() - seen_;
    if (pool_.nodes() != held.open().nodes() || behind > holdings::remembered ||
        behind + edited_.size() > pool_.nodes() / nodes_copied_for_one_edit) {
      pool_ = held.open();
    } else {
      for (const node_id node : edited_) pool_.set(node, held.open()[node]);
      for (; seen_ < held.changes(); ++seen_)
        pool_.set(held.changed(seen_), held.open()[held.changed(seen_)]);
    }
    edited_.clear();
    seen_ = held.changes();
  }

  [[gnu::noinline]] void set(node_id node, gpu_mask gpus) {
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

}  // namespace allot::detail
