#include <allot/presets/fair_share.hpp>
#include <allot/runtime/detail/scheduler_of.hpp>

#include "schedulers/catalog.hpp"

namespace allot::runtime {

std::unique_ptr<any_scheduler> open_fair_share(const config& setup, const host_rules& rule) {
  return open_preset(presets::fair_share, setup, rule);
}

}  // namespace allot::runtime
