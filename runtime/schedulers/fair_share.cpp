#include <allot/presets/fair_share.hpp>

#include "schedulers/scheduler_of.hpp"

namespace allot::runtime {

std::unique_ptr<any_scheduler> open_fair_share(const config& setup, const node_rule& /*rule*/) {
  return erased(presets::fair_share<fields>(setup.machines, setup.options));
}

}  // namespace allot::runtime
