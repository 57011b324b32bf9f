#include <allot/presets/baselines.hpp>
#include <allot/runtime/detail/scheduler_of.hpp>

#include "schedulers/catalog.hpp"

namespace allot::runtime {

std::unique_ptr<any_scheduler> open_fair_tree(const config& setup, const host_rules& rule) {
  return open_preset(presets::fair_tree, setup, rule);
}

std::unique_ptr<any_scheduler> open_fifo(const config& setup, const host_rules& rule) {
  return open_preset(presets::fifo, setup, rule);
}

std::unique_ptr<any_scheduler> open_backfill(const config& setup, const host_rules& rule) {
  return open_preset(presets::backfill, setup, rule);
}

std::unique_ptr<any_scheduler> open_priority(const config& setup, const host_rules& rule) {
  return open_preset(presets::priority, setup, rule);
}

}  // namespace allot::runtime
