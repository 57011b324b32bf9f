#pragma once

#include <allot/detail/min_tree.hpp>
#include <allot/engine/detail/queue/shape_set.hpp>
#include <allot/engine/detail/state/node_table.hpp>

/// Pools that bound what a job could start on. Reading one costs what has changed since last time.
namespace allot::detail {

/// A pool, and the shapes that are known to have a block in it, or none.
class watched_pool {
 public:
  /// Whoever edits this must put it back as it was.
  [[nodiscard]] gpu_pool& gpus() { return pool_; }

  /// Whether it has a block for shapes of one size, which use at least `least_part` GPUs on each of
  /// their nodes. It calls `place` only if it does not know.
  [[nodiscard]] bool has_block(const shape_set& same_size, int least_part, auto place) {
    shape_set& unfit = unfit_[level(least_part)];
    const bool has = fit_.shared(same_size) != 0 || (unfit.shared(same_size) == 0 && place(pool_));
    (has ? fit_ : unfit) |= same_size;
    return has;
  }

  [[nodiscard]] shape_set unfit() const { return unfit_[0] | unfit_[1] | unfit_[2] | unfit_[3]; }

  /// These numbers have passed to other shapes.
  void forget(const shape_set& shapes) {
    for (shape_set& known : unfit_) known -= shapes;
    fit_ -= shapes;
  }

 protected:
  /// Returns whether it had to start again, with an empty pool.
  bool suit(const cluster& machines) {
    if (pool_.nodes() == machines.size()) return false;
    *this = {};
    pool_ = gpu_pool{machines};
    return true;
  }

  void set(node_id node, gpu_mask gpus) {
    if ((gpus & ~pool_[node]) != 0)
      std::fill_n(unfit_.begin(), level(std::popcount(gpus)) + 1, shape_set{});
    if ((pool_[node] & ~gpus) != 0) fit_ = {};
    pool_.set(node, gpus);
  }

  std::uint64_t seen_ = 0;

 private:
  /// For 1, 2, 4 and 8 GPUs or more.
  [[nodiscard]] static std::size_t level(int gpus) {
    return std::bit_width(static_cast<unsigned>(std::clamp(gpus, 1, 8))) - 1U;
  }

  gpu_pool pool_;
  std::array<shape_set, 4> unfit_{};
  shape_set fit_;
};

/// The GPUs that are free and are not being handed over: no other can be lent.
class vacant_pool : public watched_pool {
 public:
  watched_pool& catch_up(const node_table& nodes) {
    suit(nodes.cluster());
    nodes.each_changed(
        seen_, [&](node_id node) { set(node, nodes[node].free() & ~nodes[node].handed_over); });
    return *this;
  }
};

/// The GPUs that a job of one span could backfill: those that are free or preemptible, and that no
/// claim needs first.
class backfill_pool : public watched_pool {
 public:
  watched_pool& catch_up(const node_table& nodes, instant now, duration span) {
    span_ = span;
    if (suit(nodes.cluster())) good_until_.reset(nodes.cluster().size());
    nodes.each_changed(seen_, [&](node_id node) { refresh(nodes, node, now); });
    while (good_until_.least() < now.count()) refresh(nodes, good_until_.first(), now);
    return *this;
  }

 private:
  void refresh(const node_table& nodes, node_id node, instant now) {
    gpu_mask open = nodes[node].reclaimable();
    std::int64_t until = min_tree::none;
    if ((open & nodes[node].claimed) != 0) {
      for (const timeline::entry& claim : nodes.timeline().on(node)) {
        if (claim.from < now + span_) {
          open &= ~claim.gpus;
        } else if ((open & claim.gpus) != 0) {
          until = std::min(until, (claim.from - span_).count());
        }
      }
    }
    set(node, open);
    good_until_.set(node, until);
  }

  duration span_{};
  /// After this, one more of the node's claims is too near.
  min_tree good_until_;
};

}  // namespace allot::detail
