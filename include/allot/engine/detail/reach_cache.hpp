#pragma once

#include <allot/engine/detail/holdings.hpp>
#include <vector>

namespace allot::detail {

/// For each of a few spans, the GPUs that a job of that span could have soon: those that are free
/// or yielding, and that no claim needs first. Reading one costs what changed since it was last
/// read.
///
/// A pool is exact, so that a scheduler behaves the same however warm this is.
class reach_cache {
 public:
  [[nodiscard, gnu::noinline]] const gpu_pool& pool_for(const holdings& held, instant now,
                                                        duration span) {
    std::size_t at = 0;
    while (at < entries_.size() && entries_[at].span != span) ++at;
    entry& found = entries_[at < entries_.size() ? at : replaced_++ % entries_.size()];
    if (found.span != span || found.pool.nodes() != held.soft().nodes() || now > found.good_until ||
        held.changes() - found.seen > holdings::remembered) {
      rebuild(found, held, now, span);
    }
    while (found.seen < held.changes()) refresh(found, held, held.changed(found.seen++), now);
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

  static void rebuild(entry& next, const holdings& held, instant now, duration span) {
    next.span = span;
    next.good_until = never;
    next.seen = held.changes();
    next.pool = held.soft();
    for (node_id node = 0; node < next.pool.nodes(); ++node) {
      if ((next.pool[node] & held.node(node).claimed) != 0) refresh(next, held, node, now);
    }
  }

  [[gnu::noinline]] static void refresh(entry& next, const holdings& held, node_id node,
                                        instant now) {
    gpu_mask open = held.node(node).soft();
    for (const timeline::entry& claim : held.timeline().on(node)) {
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
