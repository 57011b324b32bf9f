#include <allot/presets/fair_horizon.hpp>
#include <allot/runtime/detail/scheduler_of.hpp>

#include "schedulers/catalog.hpp"

namespace allot::runtime {

std::unique_ptr<any_scheduler> open_fair_horizon(const config& setup, const host_rules& rule) {
  return open_with(
      [](const config& given) { return presets::fair_horizon(given.options, given.planner); },
      setup, rule);
}

}  // namespace allot::runtime
