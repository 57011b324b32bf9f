#pragma once

#include <allot/engine/scheduler.hpp>
#include <allot/policy/horizon.hpp>
#include <allot/presets/options.hpp>

namespace allot::presets {

/// Elastic services, with batch work planned around them for the most value and never interrupted.
template <class Value = decaying_value>
[[nodiscard]] auto horizon(const options& given = {}, const allot::horizon<Value>& planner = {}) {
  realtime_elastic realtime = given.realtime;
  realtime.planned = true;
  return bundle{given.placement, realtime, given.min_runtimes(),
                run_to_completion{.grace = given.time_slice.grace}, planner};
}

}  // namespace allot::presets
