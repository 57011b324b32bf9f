#pragma once

#include <allot/core/cluster.hpp>
#include <vector>

namespace allot::detail {

/// The CPUs and memory that each node has in each slot. The search copies this at every step, so it
/// lists the few loads and keeps no table of nodes by slots.
class node_loads {
 public:
  /// With no nodes, it counts nothing.
  void reset(node_id nodes) {
    nodes_.assign(nodes, {});
    loads_.clear();
  }

  [[nodiscard]] bool counts() const { return !nodes_.empty(); }

  void add_capacity(node_id node, const resources& more) { nodes_[node].capacity += more; }

  void add(node_id node, const resources& amount, std::size_t from, std::size_t until) {
    loads_.push_back({amount, from, until, nodes_[node].last});
    nodes_[node].last = loads_.size() - 1;
  }

  [[nodiscard]] bool fits(node_id node, const resources& amount, std::size_t from,
                          std::size_t until) const {
    if (!fits_in(amount, spare(node, from))) return false;
    // A node's load rises only where one begins.
    for (std::size_t at = nodes_[node].last; at != none; at = loads_[at].previous) {
      const std::size_t begins = loads_[at].from;
      if (begins > from && begins < until && !fits_in(amount, spare(node, begins))) return false;
    }
    return true;
  }

  /// The first slot from `from` on at which a load ends.
  [[nodiscard]] std::size_t next_end(std::size_t from) const {
    std::size_t first = none;
    for (const load& next : loads_) {
      if (next.until >= from) first = std::min(first, next.until);
    }
    return first;
  }

 private:
  static constexpr std::size_t none = SIZE_MAX;

  struct load {
    resources amount{};
    std::size_t from = 0;
    std::size_t until = 0;
    /// On the same node.
    std::size_t previous = none;
  };

  struct loaded_node {
    resources capacity{};
    std::size_t last = none;
  };

  [[nodiscard]] resources spare(node_id node, std::size_t slot) const {
    resources left = nodes_[node].capacity;
    for (std::size_t at = nodes_[node].last; at != none; at = loads_[at].previous) {
      if (loads_[at].from <= slot && slot < loads_[at].until) left -= loads_[at].amount;
    }
    return left;
  }

  std::vector<loaded_node> nodes_;
  std::vector<load> loads_;
};

}  // namespace allot::detail
