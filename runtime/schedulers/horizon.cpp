#include <allot/presets/horizon.hpp>

#include "schedulers/scheduler_of.hpp"

namespace allot::runtime {

std::unique_ptr<any_scheduler> open_horizon(const config& setup, const node_rule& /*rule*/) {
  return erased(presets::horizon<fields>(setup.machines, setup.options, setup.planner));
}

}  // namespace allot::runtime
