#pragma once

#include <allot/policy/budgets.hpp>
#include <allot/policy/contiguous.hpp>
#include <allot/policy/fair_share.hpp>
#include <allot/policy/realtime_elastic.hpp>
#include <allot/policy/time_slice.hpp>

namespace allot::presets {

/// The options of all the ready-made schedulers. Each reads those of the policies that it has.
struct options {
  allot::budgets budgets{};
  allot::ledger ledger{};
  allot::fair_share fair_share{};
  allot::time_slice time_slice{};
  allot::contiguous placement{};
  allot::realtime_elastic realtime{};

  [[nodiscard]] allot::min_runtimes min_runtimes() const {
    return {time_slice.default_min_runtime, time_slice.max_min_runtime, time_slice.max_time_limit,
            time_slice.time_limit_cost};
  }
};

}  // namespace allot::presets
