#pragma once

#include <allot/core/block.hpp>
#include <allot/core/time.hpp>
#include <allot/detail/buffer.hpp>
#include <span>
#include <vector>

namespace allot {

/// A booking's entries on a timeline all have the handle `booking`, which names no claim record.
enum class claim_handle : std::uint32_t { booking = UINT32_MAX - 1, none = UINT32_MAX };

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

  explicit timeline(node_id nodes = 0) { resize(nodes); }

  /// Makes room for more nodes.
  void resize(node_id nodes);

  void add(claim_handle claim, const block& gpus, instant from, instant until, bool firm = true) {
    for (const slice& part : gpus) {
      nodes_[part.node].insert(place_of(claim, part.node), {claim, firm, part.gpus, from, until});
    }
  }

  /// `gpus` must be those that the claim was added with.
  void remove(claim_handle claim, const block& gpus) {
    for (const slice& part : gpus) nodes_[part.node].erase(place_of(claim, part.node));
  }

  /// For an entry that shares its handle with others.
  void remove(claim_handle claim, const block& gpus, instant from, instant until) {
    for (const slice& part : gpus) {
      entry* at = place_of(claim, part.node);
      while (at->from != from || at->until != until) ++at;
      nodes_[part.node].erase(at);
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
                              claim_handle own = claim_handle::none, bool only_firm = false) const;

  /// In the order of their handles, however they were added.
  [[nodiscard]] std::span<const entry> on(node_id node) const {
    return {nodes_[node].begin(), nodes_[node].end()};
  }

 private:
  [[nodiscard]] entry* place_of(claim_handle claim, node_id node) {
    entry* at = nodes_[node].begin();
    while (at != nodes_[node].end() && at->claim < claim) ++at;
    return at;
  }

  std::vector<detail::buffer<entry>> nodes_;
};

#ifdef ALLOT_DEFINITIONS
ALLOT_RARE void timeline::resize(node_id nodes) {
  nodes_.resize(nodes);
  for (detail::buffer<entry>& held : nodes_) held.reserve(4);
}

ALLOT_COMMON bool timeline::collides(const block& gpus, instant from, instant until,
                                     claim_handle own, bool only_firm) const {
  for (const slice& part : gpus) {
    for (const entry& held : nodes_[part.node]) {
      const bool meets = (held.gpus & part.gpus) != 0 && held.from < until && from < held.until;
      if (meets && held.claim != own && (held.firm || !only_firm)) return true;
    }
  }
  return false;
}
#endif

}  // namespace allot
