#pragma once

#include <allot/core/cluster.hpp>
#include <allot/engine/detail/scratch_pool.hpp>
#include <allot/engine/records.hpp>
#include <allot/parts/gpu_pool.hpp>
#include <cmath>
#include <limits>
#include <vector>

namespace allot {

/// A block for a job, and the runs that stand in its way.
struct room {
  block gpus{};
  /// The runs on `gpus` that have no notice yet. If all are exposed, none is needless.
  std::vector<run_handle> victims{};
  /// When the last run on `gpus` can be gone.
  instant clear_at{};
};

namespace detail {

/// A NaN would break every sort, so it goes last.
[[nodiscard]] inline double ordered(double value) {
  return std::isnan(value) ? std::numeric_limits<double>::infinity() : value;
}

[[nodiscard]] inline sort_key ordered(sort_key key) {
  for (double& field : key) field = ordered(field);
  return key;
}

template <std::size_t Count>
[[nodiscard]] int compare(const std::array<sort_key, Count>& left,
                          const std::array<sort_key, Count>& right) {
  for (std::size_t key = 0; key != Count; ++key) {
    for (std::size_t at = 0; at < left[key].size(); ++at) {
      if (left[key][at] != right[key][at]) return left[key][at] < right[key][at] ? -1 : 1;
    }
  }
  return 0;
}

/// One proposal of a transaction, with what it takes to undo it.
struct step {
  enum class kind : std::uint8_t { start, fund, notice, claim, unclaim };

  kind what = kind::start;
  job_handle job = job_handle::none;
  run_handle run = run_handle::none;
  claim_handle claim = claim_handle::none;
  /// The run's state before the step.
  run_state was = run_state::safe;
  bool broken = false;
  interruption reason{};
};

/// A run that a search for room may use.
struct candidate {
  instant clears{};
  std::uint64_t sequence = 0;
  run_handle run = run_handle::none;
  /// Its entry in the workspace's `keys`.
  std::uint32_t key = 0;
};

/// Buffers that every decision reuses. They hold nothing between decisions.
template <std::size_t VictimOrderings>
struct workspace {
  application form;
  scratch_pool pool;
  gpu_pool wider;
  buffer<gpu_mask> gathered;
  block found;
  allot::room room;
  buffer<candidate> at_once;
  buffer<candidate> later;
  buffer<std::array<sort_key, VictimOrderings>> keys;
  buffer<step> steps;
  buffer<claim_handle> claims;
  buffer<job_handle> set_aside;
  bool in_transaction = false;
};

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

}  // namespace detail
}  // namespace allot
