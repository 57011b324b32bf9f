#pragma once

#include <allot/engine/scheduler.hpp>
#include <allot/presets/options.hpp>

namespace allot::presets {

/// The five policies together, followed by any of your own.
template <class Data = no_data, class... More>
[[nodiscard]] auto fair_share(cluster machines, const options& given = {}, const More&... more) {
  // Services come before the time-slice contract, so that a reservation that they break is made
  // again in the same decision.
  return make_scheduler<Data>(std::move(machines), given.placement, given.realtime, given.budgets,
                              given.ledger, given.fair_share, given.time_slice, more...);
}

}  // namespace allot::presets
