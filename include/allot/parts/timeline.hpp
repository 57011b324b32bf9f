#pragma once

#include <allot/core/block.hpp>
#include <allot/core/time.hpp>
#include <vector>

namespace allot {

enum class claim_handle : std::uint32_t { none = UINT32_MAX };

/// Which GPUs are spoken for, and when. Questions cost the number of claims on one node.
class timeline {
 public:
  /// One claim's part of one node.
  struct entry {
    claim_handle claim = claim_handle::none;
    /// If not, it bars only runs that would be protected.
    bool firm = true;
    gpu_mask gpus = 0;
    instant from{};
    instant until{};
  };

  explicit timeline(node_id nodes = 0) : nodes_(nodes) {}

  void add(claim_handle claim, const block& gpus, instant from, instant until, bool firm = true) {
    for (const slice& part : gpus) {
      std::vector<entry>& held = nodes_[part.node];
      held.push_back({claim, firm, part.gpus, from, until});
      for (std::size_t at = held.size() - 1; at > 0 && held[at - 1].claim > claim; --at) {
        std::swap(held[at - 1], held[at]);
      }
    }
  }

  /// Makes room for more nodes.
  void resize(node_id nodes) { nodes_.resize(nodes); }

  void remove(claim_handle claim, const block& gpus) {
    for (const slice& part : gpus) {
      std::erase_if(nodes_[part.node], [claim](const entry& held) { return held.claim == claim; });
    }
  }

  /// The GPUs of `node` that a claim other than `own` needs before `time`.
  [[nodiscard]] gpu_mask needed_before(node_id node, instant time,
                                       claim_handle own = claim_handle::none) const {
    gpu_mask needed = 0;
    for (const entry& held : nodes_[node]) {
      if (held.from < time && held.claim != own) needed |= held.gpus;
    }
    return needed;
  }

  /// Whether a claim other than `own` needs any of `gpus` between `from` and `until`.
  [[nodiscard]] bool collides(const block& gpus, instant from, instant until,
                              claim_handle own = claim_handle::none, bool only_firm = false) const {
    for (const slice& part : gpus) {
      for (const entry& held : nodes_[part.node]) {
        const bool meets = (held.gpus & part.gpus) != 0 && held.from < until && from < held.until;
        if (meets && held.claim != own && (held.firm || !only_firm)) return true;
      }
    }
    return false;
  }

  /// In the order of their handles, however they were added.
  [[nodiscard]] const std::vector<entry>& on(node_id node) const { return nodes_[node]; }

 private:
  std::vector<std::vector<entry>> nodes_;
};

}  // namespace allot
