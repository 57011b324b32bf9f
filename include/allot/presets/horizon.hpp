#pragma once

#include <allot/engine/scheduler.hpp>
#include <allot/policy/horizon.hpp>
#include <allot/presets/options.hpp>

namespace allot::presets {

/// Elastic services, with batch work planned around them for the most value and never interrupted.
template <class Data = no_data, class Value = decaying_value, class... More>
[[nodiscard]] auto horizon(cluster machines, const options& given = {},
                           const allot::horizon<Value>& planner = {}, const More&... more) {
  realtime_elastic realtime = given.realtime;
  realtime.planned = true;
  return make_scheduler<Data>(std::move(machines), given.placement, realtime, given.min_runtimes(),
                              run_to_completion{.grace = given.time_slice.grace}, planner, more...);
}

}  // namespace allot::presets
