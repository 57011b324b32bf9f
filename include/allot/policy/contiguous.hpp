#pragma once

#include <allot/parts/block_finder.hpp>
#include <allot/policy.hpp>

namespace allot {

/// Places a job on consecutive GPUs of one node, or on whole nodes of one model and one top-level
/// group. See `block_finder` for which block is preferred.
struct contiguous {
  using roles = allot::roles<role::setup, role::placer, role::refiner, role::bounds>;
  using state = block_finder;
  static constexpr snapshot_section section = not_saved;

  /// A job that spans nodes takes one unbroken run of the cluster.
  bool adjacent_nodes = false;

  void set_up(auto& cycle) const {
    state_of<contiguous>(cycle) = block_finder{cycle.cluster(), adjacent_nodes};
  }

  [[nodiscard]] static bool place(const auto& view, const gpu_pool& pool, const footprint& size,
                                  block& found) {
    return state_of<contiguous>(view).find(pool, size, found);
  }

  /// A job that runs to its time limit moves to the node whose runs end soonest after it, or else
  /// latest. Nodes then clear as a whole, and a wide job idles little while it waits for them.
  static void refine(const auto& view, const job_record& job, const gpu_pool& pool, block& found) {
    if (job.limit.protects()) pack_by_end(view, state_of<contiguous>(view), job, pool, found);
  }

  // Two bounds that let the engine skip hopeless searches.

  [[nodiscard]] static int least_part(const auto& view, const footprint& size) {
    return state_of<contiguous>(view).least_part(size);
  }

  [[nodiscard]] static int widest(const gpu_pool& pool) { return block_finder::widest(pool); }

 private:
  static void pack_by_end(const facts& view, const block_finder& finder, const job_record& job,
                          const gpu_pool& pool, block& found) {
    const instant ends = view.now() + job.span();
    finder.refit(pool, found, [&](node_id node) {
      const instant busy = view.clears_at(block{{node, all_gpus}});
      return std::pair{std::max(ends - busy, duration{}), busy - ends};
    });
  }
};

namespace detail {
template <>
struct shortcuts<contiguous> {
  static constexpr bool prefers_tightest = true;
};
}  // namespace detail

}  // namespace allot
