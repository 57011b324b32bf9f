#include <allot/presets/fair_share.hpp>

#include "schedulers/replay_of.hpp"

namespace allot::runtime {

std::unique_ptr<replay> replay_fair_share(const config& setup, const sim::workload<>& load) {
  return make_replay(presets::fair_share(setup.machines, setup.options), load);
}

}  // namespace allot::runtime
