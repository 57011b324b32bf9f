#pragma once

#include <allot/engine/cycle.hpp>
#include <allot/engine/detail/queue/backfill_bounds.hpp>

namespace allot::detail {

/// Lets each policy check its options and derive its state. Throws `config_error`.
template <class Engine>
void set_up(Engine& engine) {
  cycle<Engine> first{engine};
  engine.time.set_tick(forever);
  // So that the order of policies does not matter here, placers are ready before any other asks
  // them, and all look again if one has added accounts.
  const std::size_t accounts = engine.accounts.size();
  for (int round = 0; round < (engine.accounts.size() > accounts ? 3 : 2); ++round) {
    engine.template each<role::setup>([&]<class Policy>(const Policy& policy) {
      if (plays<Policy, role::placer> == (round == 0)) policy.set_up(first);
    });
  }
  while (engine.register_next_account()) continue;
  engine.rank_all();
  forget_blocks(engine, true);
  engine.time.note_change();
}

}  // namespace allot::detail
