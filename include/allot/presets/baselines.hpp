#pragma once

#include <allot/engine/scheduler.hpp>
#include <allot/policy/backfill.hpp>
#include <allot/policy/fifo.hpp>
#include <allot/policy/fixed_priority.hpp>
#include <allot/presets/options.hpp>

/// The usual schedulers, to compare with. Each reserves its services' peak at the cluster's end.
namespace allot::presets {

namespace detail {

[[nodiscard]] inline auto baseline(const options& given, bool protects_unfunded) {
  realtime_elastic at_peak = given.realtime;
  for (service& next : at_peak.services) next.forecast = forecast::peak;
  return bundle{
      given.placement, at_peak, given.min_runtimes(),
      run_to_completion{.even_unfunded = protects_unfunded, .grace = given.time_slice.grace}};
}

}  // namespace detail

/// Arrival order, and nobody overtakes.
[[nodiscard]] inline auto fifo(const options& given = {}) {
  return bundle{detail::baseline(given, true), allot::fifo{}};
}

/// Arrival order, with EASY backfill on estimates.
[[nodiscard]] inline auto backfill(const options& given = {}) {
  return bundle{detail::baseline(given, true), allot::backfill{}};
}

/// The nearest to a tuned Slurm: budgets and fair-share order, with EASY backfill on estimates.
[[nodiscard]] inline auto fair_tree(const options& given = {}) {
  return bundle{detail::baseline(given, true), given.budgets, given.ledger, given.fair_share,
                allot::backfill{}};
}

/// Fixed priorities across accounts, with backfill. Only jobs with `min_runtime = 0` are
/// interrupted.
[[nodiscard]] inline auto priority(const options& given = {}) {
  return bundle{detail::baseline(given, false), fixed_priority{}, preempt{}, allot::backfill{}};
}

}  // namespace allot::presets
