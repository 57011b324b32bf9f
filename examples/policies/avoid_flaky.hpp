#pragma once

#include <allot/policy/contiguous.hpp>
#include <set>

/// Listed before `contiguous`, it uses a node that has lost a run only when no other will do.
struct avoid_flaky {
  using roles = allot::roles<allot::role::placer, allot::role::observer<allot::event::released>>;
  using needs = allot::needs<allot::contiguous>;
  using state = std::set<allot::node_id>;
  static constexpr allot::snapshot_section section{"avoid_flaky"};

  static void observe(const allot::event::released& what, state& flaky, const auto& view) {
    for (const allot::slice& part : what.run.gpus) {
      if (what.result == allot::outcome::lost && !view.is_healthy({part})) flaky.insert(part.node);
    }
  }

  static bool place(const auto& view, allot::gpu_pool pool, const allot::footprint& size,
                    allot::block& found) {
    for (const allot::node_id node : allot::state_of<avoid_flaky>(view)) pool.set(node, 0);
    return allot::contiguous::place(view, pool, size, found);
  }
};
