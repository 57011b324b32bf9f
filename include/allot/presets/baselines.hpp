#pragma once

#include <allot/engine/scheduler.hpp>
#include <allot/policy/backfill.hpp>
#include <allot/policy/fifo.hpp>
#include <allot/policy/fixed_priority.hpp>
#include <allot/presets/options.hpp>

/// The usual schedulers, to compare with. Each reserves its services' peak at the cluster's end.
namespace allot::presets {

/// The same services, each with a static reservation of its peak.
[[nodiscard]] inline realtime_elastic at_peak(realtime_elastic realtime) {
  for (service& next : realtime.services) next.forecast = forecast::peak;
  return realtime;
}

/// Arrival order, and nobody overtakes.
template <class Data = no_data, class... More>
[[nodiscard]] auto fifo(cluster machines, const options& given = {}, const More&... more) {
  return make_scheduler<Data>(
      std::move(machines), given.placement, at_peak(given.realtime), given.min_runtimes(),
      run_to_completion{.grace = given.time_slice.grace}, allot::fifo{}, more...);
}

/// Arrival order, with EASY backfill on estimates.
template <class Data = no_data, class... More>
[[nodiscard]] auto backfill(cluster machines, const options& given = {}, const More&... more) {
  return make_scheduler<Data>(
      std::move(machines), given.placement, at_peak(given.realtime), given.min_runtimes(),
      run_to_completion{.grace = given.time_slice.grace}, allot::backfill{}, more...);
}

/// Fixed priorities across accounts, with backfill. Only jobs with `min_runtime = 0` are
/// interrupted.
template <class Data = no_data, class... More>
[[nodiscard]] auto priority(cluster machines, const options& given = {}, const More&... more) {
  return make_scheduler<Data>(
      std::move(machines), given.placement, at_peak(given.realtime), given.min_runtimes(),
      run_to_completion{.even_unfunded = false, .grace = given.time_slice.grace}, fixed_priority{},
      preempt{}, allot::backfill{}, more...);
}

}  // namespace allot::presets
