#include <allot/presets/baselines.hpp>
#include <allot/runtime/detail/scheduler_of.hpp>

#include "schedulers/catalog.hpp"

namespace allot::runtime {

std::unique_ptr<any_scheduler> open_fifo(const config& setup, const node_rule& rule) {
  return open_with([](const config& given) { return presets::fifo(given.options); }, setup, rule);
}

std::unique_ptr<any_scheduler> open_backfill(const config& setup, const node_rule& rule) {
  return open_with([](const config& given) { return presets::backfill(given.options); }, setup,
                   rule);
}

std::unique_ptr<any_scheduler> open_priority(const config& setup, const node_rule& rule) {
  return open_with([](const config& given) { return presets::priority(given.options); }, setup,
                   rule);
}

}  // namespace allot::runtime
