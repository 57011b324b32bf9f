#pragma once

#include <array>
#include <cstdint>

namespace allot {

/// A GPU model's number in its cluster, from 1.
enum class model_id : std::uint8_t { none = 0 };

/// All that a placer needs to know of a job.
struct footprint {
  int gpus = 1;
  /// If not 0, a gang of `gpus / nodes` GPUs on each of this many nodes.
  int nodes = 0;
  /// Acceptable models, best first, up to the first `none`. Any model if there are none.
  std::array<model_id, 8> models{};

  [[nodiscard]] bool any_model() const { return models[0] == model_id::none; }

  [[nodiscard]] bool accepts(model_id model) const {
    for (const model_id listed : models) {
      if (listed == model) return true;
    }
    return any_model();
  }

  /// The size of the one block, or of each of a gang's pieces.
  [[nodiscard]] int piece() const { return nodes > 0 ? gpus / nodes : gpus; }

  friend bool operator==(const footprint&, const footprint&) = default;
};

}  // namespace allot
