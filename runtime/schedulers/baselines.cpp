#include <allot/presets/baselines.hpp>

#include "schedulers/catalog.hpp"
#include "schedulers/scheduler_of.hpp"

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
