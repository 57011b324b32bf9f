#include <allot/presets/horizon.hpp>

#include "schedulers/replay_of.hpp"

namespace allot::runtime {

std::unique_ptr<replay> replay_horizon(const config& setup, const sim::workload<>& load) {
  return make_replay(presets::horizon(setup.machines, setup.options, setup.planner), load);
}

}  // namespace allot::runtime
