#pragma once

#include <allot/engine/detail/state/engine_state.hpp>

/// A few nodes that stand for many, where a search need not find the very best.
namespace allot::detail {

/// Nodes on which exposed runs could make way for a job: first those with free GPUs, then others.
/// Which of many come first changes from minute to minute.
[[nodiscard]] std::span<const node_id> nearby_nodes(engine_state& state, const footprint& size,
                                                    int least_part);

/// Offers `take` the open nodes that so many GPUs fit most tightly until it has taken enough, and
/// then whole ones until it has taken one of each kind. Does nothing and returns false where few
/// are open.
bool offer_tightest(const node_table& nodes, int gpus, auto take) {
  constexpr int enough = 16;
  const gpu_pool& open = nodes.open();
  if (gpus >= max_node_gpus || open.count() <= 4 * enough * gpus) return false;
  int left = enough;
  for (std::uint64_t lengths = open.run_lengths() >> gpus << gpus; lengths != 0 && left > 0;) {
    const auto row = open.nodes_with_run(take_bit(lengths));
    any_node(row, row, [&](node_id node) { return take(node) && --left == 0; });
  }
  for (const node_bits& alike : nodes.kinds()) any_node(open.whole_nodes(), alike, take);
  return true;
}

#ifdef ALLOT_DEFINITIONS
ALLOT_COMMON std::span<const node_id> nearby_nodes(engine_state& state, const footprint& size,
                                                   int least_part) {
  const std::size_t wanted = 24 + static_cast<std::size_t>(size.gpus / least_part);
  const node_table& nodes = state.nodes();
  const gpu_pool& pool = nodes.reclaimable();
  const bool needs_whole = least_part >= state.cluster().largest_node();
  const std::size_t words = nodes.being_freed().size();
  const auto first = static_cast<std::size_t>(state.now() / std::chrono::minutes{1});
  state.work.nodes.clear();
  for (const bool with_free : {true, false}) {
    for (std::size_t step = 0; step < std::min(words, wanted); ++step) {
      const std::size_t word = (first + step) % words;
      const std::uint64_t free = nodes.open().nodes_in(word) | nodes.claimed_free()[word];
      std::uint64_t left = needs_whole ? pool.whole_nodes()[word] : pool.nodes_in(word);
      for (left &= with_free ? free : ~free; left != 0;) {
        const auto node = static_cast<node_id>(word * 64 + take_bit(left));
        if (std::popcount(pool[node]) < least_part ||
            (nodes[node].preemptible & ~nodes[node].leaving) == 0 ||
            !size.accepts(state.cluster().layout_of(node).model))
          continue;
        state.work.nodes.push_back(node);
        if (state.work.nodes.size() == wanted) return state.work.nodes;
      }
    }
  }
  return state.work.nodes;
}
#endif

}  // namespace allot::detail
