#pragma once

#include <allot/parts/gpu_pool.hpp>

namespace allot::detail {

/// The placement of a scheduler with no placer: the lowest GPUs of one model, on any nodes.
[[nodiscard]] inline bool place_anywhere(const cluster& machines, const gpu_pool& pool,
                                         const footprint& size, block& found) {
  const auto of_model = [&](model_id model) {
    found.clear();
    int left = size.gpus;
    for (node_id node = 0; node < machines.size() && left > 0; ++node) {
      const int here = std::min(std::popcount(pool[node]), size.nodes > 0 ? size.piece() : left);
      if (machines.layout_of(node).model != model || (size.nodes > 0 && here < size.piece())) {
        continue;
      }
      gpu_mask rest = pool[node];
      for (int taken = 0; taken < here; ++taken) rest &= rest - 1;
      found.add({node, pool[node] & ~rest});
      left -= here;
    }
    return left == 0;
  };
  if (!size.any_model()) return std::any_of(size.models.begin(), size.models.end(), of_model);
  for (int model = 1; model <= machines.models(); ++model) {
    if (of_model(static_cast<model_id>(model))) return true;
  }
  return false;
}

}  // namespace allot::detail
