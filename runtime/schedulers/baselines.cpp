#include <allot/presets/baselines.hpp>

#include "schedulers/replay_of.hpp"

namespace allot::runtime {

std::unique_ptr<replay> replay_fifo(const config& setup, const sim::workload<>& load) {
  return make_replay(presets::fifo(setup.machines, setup.options), load);
}

std::unique_ptr<replay> replay_backfill(const config& setup, const sim::workload<>& load) {
  return make_replay(presets::backfill(setup.machines, setup.options), load);
}

std::unique_ptr<replay> replay_priority(const config& setup, const sim::workload<>& load) {
  return make_replay(presets::priority(setup.machines, setup.options), load);
}

}  // namespace allot::runtime
