#pragma once

#include <allot/parts/block_finder.hpp>
#include <allot/policy.hpp>

namespace allot {

/// Places a job on consecutive GPUs of one node, or on whole nodes of one model and one top-level
/// group. See `block_finder` for which block is preferred.
struct contiguous {
  using roles = allot::roles<role::setup, role::placer>;
  using state = block_finder;
  static constexpr snapshot_section section = not_saved;

  /// A job that spans nodes takes one unbroken run of the cluster.
  bool adjacent_nodes = false;

  [[gnu::cold]] void set_up(auto& cycle) const {
    state_of<contiguous>(cycle) = block_finder{cycle.cluster(), adjacent_nodes};
  }

  [[nodiscard]] static bool place(const auto& view, const gpu_pool& pool, const footprint& size,
                                  block& found) {
    return state_of<contiguous>(view).find(pool, size, found);
  }

  // Two bounds that let the engine skip hopeless searches. A placer need not give them.

  [[nodiscard]] static int least_part(const auto& view, const footprint& size) {
    return state_of<contiguous>(view).least_part(size);
  }

  [[nodiscard]] static int widest(const gpu_pool& pool) { return block_finder::widest(pool); }
};

}  // namespace allot
