#include <allot/presets/fair_share.hpp>

#include "schedulers/catalog.hpp"
#include "schedulers/scheduler_of.hpp"

namespace allot::runtime {

std::unique_ptr<any_scheduler> open_fair_share(const config& setup, const node_rule& rule) {
  return open_with([](const config& given) { return presets::fair_share(given.options); }, setup,
                   rule);
}

}  // namespace allot::runtime
