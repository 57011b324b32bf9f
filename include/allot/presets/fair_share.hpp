#pragma once

#include <allot/engine/scheduler.hpp>
#include <allot/presets/options.hpp>

namespace allot::presets {

/// The five policies together.
[[nodiscard]] inline auto fair_share(const options& given = {}) {
  // Services come before the time-slice contract, so that a reservation that they break is made
  // again in the same decision.
  return bundle{given.placement, given.realtime,   given.budgets,
                given.ledger,    given.fair_share, given.time_slice};
}

}  // namespace allot::presets
