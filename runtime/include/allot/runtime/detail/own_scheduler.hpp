#pragma once

#include <allot/runtime/detail/any_scheduler.hpp>

namespace allot::runtime {

using scheduler_opener =
    std::function<std::unique_ptr<any_scheduler>(const config&, const node_rule&)>;

/// Lists a scheduler before the ready-made ones, in place of any of that name. Call it before any
/// thread starts.
void set_own_scheduler(std::string_view name, scheduler_opener open);

}  // namespace allot::runtime
