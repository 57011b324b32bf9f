#pragma once

#include <algorithm>
#include <allot/core/cluster.hpp>
#include <allot/detail/bits.hpp>
#include <allot/detail/name_table.hpp>
#include <vector>

namespace allot::detail {

/// The nodes of one model within one group.
struct area {
  std::vector<std::uint64_t> nodes;
  model_id model = model_id::none;
  /// 0 for a top-level group.
  int depth = 0;
  /// The largest node of this model in the top-level group: a job that it could hold never spans.
  int largest_node = 0;
};

/// Every area that a job may span, in tiers of equal depth, deepest first.
[[nodiscard]] inline std::vector<std::vector<area>> area_tiers(const cluster& machines) {
  enum class area_id : std::uint32_t {};
  name_table<area_id> names;
  std::vector<area> areas;
  std::vector<std::size_t> top_of;
  int deepest = 0;
  for (node_id node = 0; node < machines.size(); ++node) {
    if (!machines.has(node)) continue;
    std::string name = machines[node].model + '|';
    std::string_view rest = machines[node].group;
    std::size_t top = 0;
    for (int depth = 0; depth == 0 || !rest.empty(); ++depth) {
      name.append(take_until(rest, '/')).append("/");
      const std::size_t at = index_of(names.intern(name));
      if (depth == 0) top = at;
      if (at == areas.size()) {
        areas.push_back({std::vector<std::uint64_t>(words_for(machines.size())),
                         machines.layout_of(node).model, depth, 0});
        top_of.push_back(top);
      }
      set_bit(areas[at].nodes, node, true);
      deepest = std::max(deepest, depth);
    }
    areas[top].largest_node = std::max(areas[top].largest_node, machines[node].gpus);
  }
  std::vector<std::vector<area>> tiers(static_cast<std::size_t>(deepest) + 1);
  for (std::size_t at = 0; at < areas.size(); ++at) {
    areas[at].largest_node = areas[top_of[at]].largest_node;
    tiers[static_cast<std::size_t>(deepest - areas[at].depth)].push_back(areas[at]);
  }
  return tiers;
}

}  // namespace allot::detail
