#pragma once

#include <allot/runtime/detail/any_scheduler.hpp>

namespace allot::runtime {

std::unique_ptr<any_scheduler> open_fair_share(const config& setup, const host_rules& rule);
std::unique_ptr<any_scheduler> open_horizon(const config& setup, const host_rules& rule);
std::unique_ptr<any_scheduler> open_fair_horizon(const config& setup, const host_rules& rule);
std::unique_ptr<any_scheduler> open_fair_tree(const config& setup, const host_rules& rule);
std::unique_ptr<any_scheduler> open_fifo(const config& setup, const host_rules& rule);
std::unique_ptr<any_scheduler> open_backfill(const config& setup, const host_rules& rule);
std::unique_ptr<any_scheduler> open_priority(const config& setup, const host_rules& rule);

}  // namespace allot::runtime
