#pragma once

#include <algorithm>
#include <allot/core/cluster.hpp>
#include <allot/detail/bits.hpp>
#include <allot/detail/name_table.hpp>
#include <vector>

namespace allot::detail {

/// A bit set of nodes.
using node_bits = buffer<std::uint64_t>;

/// The nodes of one model within one group.
struct area {
  node_bits nodes{};
  model_id model = model_id::none;
  /// 0 for a top-level group.
  int depth = 0;
  /// The largest node of this model in the top-level group: a job that it could hold never spans.
  int largest_node = 0;
  /// The words of `nodes` outside these are 0.
  std::size_t first_word = 0;
  std::size_t end_word = 0;
};

/// Every area that a job may span, deepest first.
[[nodiscard]] std::vector<area> list_areas(const cluster& machines);

#ifdef ALLOT_DEFINITIONS
ALLOT_RARE std::vector<area> list_areas(const cluster& machines) {
  enum class area_id : std::uint32_t {};
  name_table<area_id> names;
  std::vector<area> areas;
  buffer<std::size_t> top_of;
  int deepest = 0;
  for (node_id node = 0; node < machines.size(); ++node) {
    if (!machines.has(node)) continue;
    std::string name = join({machines[node].model, "|"});
    std::string_view rest = machines[node].group;
    std::size_t top = 0;
    for (int depth = 0; depth == 0 || !rest.empty(); ++depth) {
      name.append(take_until(rest, '/')).append("/");
      const std::size_t at = index_of(names.intern(name));
      if (depth == 0) top = at;
      if (at == areas.size()) {
        areas.push_back(
            {.model = machines.layout_of(node).model, .depth = depth, .first_word = node / 64});
        areas[at].nodes.resize(words_for(machines.size()));
        top_of.push_back(top);
      }
      set_bit(areas[at].nodes, node, true);
      areas[at].end_word = node / 64 + 1;
      deepest = std::max(deepest, depth);
    }
    areas[top].largest_node = std::max(areas[top].largest_node, machines[node].gpus);
  }
  std::vector<area> sorted;
  for (int depth = deepest; depth >= 0; --depth) {
    for (std::size_t at = 0; at < areas.size(); ++at) {
      areas[at].largest_node = areas[top_of[at]].largest_node;
      if (areas[at].depth == depth) sorted.emplace_back(area{areas[at]});
    }
  }
  return sorted;
}
#endif

}  // namespace allot::detail
