#pragma once

#include <allot/engine/cycle.hpp>

namespace allot::detail {

/// Lets each policy check its options and derive its state. Throws `config_error`.
template <class Machine>
[[gnu::cold]] void set_up(Machine& machine) {
  cycle<Machine> first{machine};
  machine.tick = forever;
  // So that the order of policies does not matter here, placers are ready before any other asks
  // them, and all look again if one has added accounts.
  const std::size_t accounts = machine.accounts.size();
  for (int round = 0; round < (machine.accounts.size() > accounts ? 3 : 2); ++round) {
    machine.policies.template each<role::setup>([&]<class Policy>(const Policy& policy) {
      if (plays<Policy, role::placer> == (round == 0)) policy.set_up(first);
    });
  }
  machine.register_accounts(false);
  machine.rank_all();
  machine.unsettled = true;
}

}  // namespace allot::detail
