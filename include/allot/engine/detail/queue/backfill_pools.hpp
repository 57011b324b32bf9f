#pragma once

#include <allot/engine/detail/state/node_table.hpp>

namespace allot::detail {

/// For each of a few spans, the GPUs that a job of that span could backfill: those that are free or
/// preemptible, and that no claim needs first. Reading one costs what has changed since last time.
///
/// A pool is exact, so that a scheduler behaves the same however warm this is.
class backfill_pools {
 public:
  [[nodiscard]] const gpu_pool& pool_for(const node_table& nodes, instant now, duration span) {
    std::size_t at = 0;
    while (at < entries_.size() && entries_[at].span != span) ++at;
    entry& found = entries_[at < entries_.size() ? at : replaced_++ % entries_.size()];
    if (found.span != span || found.pool.nodes() != nodes.reclaimable().nodes() ||
        now > found.good_until || nodes.changes() - found.seen > node_table::remembered) {
      rebuild(found, nodes, now, span);
    }
    while (found.seen < nodes.changes()) refresh(found, nodes, nodes.changed(found.seen++), now);
    return found.pool;
  }

 private:
  struct entry {
    duration span{};
    /// After this, one more claim is too near.
    instant good_until{};
    std::uint64_t seen = 0;
    gpu_pool pool{};
  };

  static void rebuild(entry& next, const node_table& nodes, instant now, duration span) {
    next.span = span;
    next.good_until = never;
    next.seen = nodes.changes();
    next.pool = nodes.reclaimable();
    for (node_id node = 0; node < next.pool.nodes(); ++node) {
      if ((next.pool[node] & nodes[node].claimed) != 0) refresh(next, nodes, node, now);
    }
  }

  static void refresh(entry& next, const node_table& nodes, node_id node, instant now) {
    gpu_mask open = nodes[node].reclaimable();
    for (const timeline::entry& claim : nodes.timeline().on(node)) {
      if (claim.from < now + next.span) {
        open &= ~claim.gpus;
      } else if ((open & claim.gpus) != 0) {
        next.good_until = std::min(next.good_until, claim.from - next.span);
      }
    }
    next.pool.set(node, open);
  }

  std::array<entry, 16> entries_;
  std::size_t replaced_ = 0;
};

}  // namespace allot::detail
