#include <allot/presets/baselines.hpp>

#include "schedulers/scheduler_of.hpp"

namespace allot::runtime {

std::unique_ptr<any_scheduler> open_fifo(const config& setup, const node_rule& /*rule*/) {
  return erased(presets::fifo<fields>(setup.machines, setup.options));
}

std::unique_ptr<any_scheduler> open_backfill(const config& setup, const node_rule& /*rule*/) {
  return erased(presets::backfill<fields>(setup.machines, setup.options));
}

std::unique_ptr<any_scheduler> open_priority(const config& setup, const node_rule& /*rule*/) {
  return erased(presets::priority<fields>(setup.machines, setup.options));
}

}  // namespace allot::runtime
