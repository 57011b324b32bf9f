#pragma once

#include <allot/engine/detail/holdings.hpp>
#include <vector>

namespace allot::detail {

/// For each of a few spans, at least the GPUs that a job of that span could have soon: those that
/// are free or yielding, and that no claim needs first. Keeping it costs what changed.
///
/// Time alone only takes GPUs away, so a pool that has aged is still large enough.
class reach_cache {
 public:
  /// Call this before `pool_for`, whenever holdings may have changed.
  void update(holdings& held, instant now) {
    std::vector<node_id>& changed = held.changed_nodes();
    if (changed.size() == held.soft().nodes() || now - built_ > std::chrono::minutes{5}) {
      used_ = 0;
      built_ = now;
    }
    for (entry& next : std::span{entries_}.first(used_)) {
      for (const node_id node : changed) refresh(next, held, node, now);
    }
    changed.clear();
  }

  [[nodiscard]] const gpu_pool& pool_for(const holdings& held, instant now, duration span) {
    for (const entry& next : std::span{entries_}.first(used_)) {
      if (next.span == span) return next.pool;
    }
    if (used_ == entries_.size()) return held.soft();
    entry& fresh = entries_[used_++];
    fresh.span = span;
    fresh.pool = held.soft();
    for (node_id node = 0; node < fresh.pool.nodes(); ++node) {
      if ((fresh.pool[node] & held.node(node).claimed) != 0) refresh(fresh, held, node, now);
    }
    return fresh.pool;
  }

 private:
  struct entry {
    duration span{};
    gpu_pool pool{};
  };

  static void refresh(entry& next, const holdings& held, node_id node, instant now) {
    const gpu_mask soft = held.node(node).soft();
    next.pool.set(node, soft == 0 ? 0 : soft & held.usable(node, now + next.span));
  }

  std::array<entry, 8> entries_;
  std::size_t used_ = 0;
  instant built_{};
};

}  // namespace allot::detail
