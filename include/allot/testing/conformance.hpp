#pragma once

#include <allot/testing/detail/promises.hpp>
#include <allot/testing/detail/rule_watch.hpp>
#include <allot/testing/detail/unruly_host.hpp>
#include <functional>

namespace allot::testing {

template <class Data = no_data>
struct conformance_options {
  /// Each seed is one workload of up to 100 jobs on up to 6 nodes, for 40 hours; and two smaller
  /// ones that strain the promises. Eight seeds in a row have every kind of those.
  std::uint64_t first_seed = 1;
  std::uint64_t seeds = 20;
  /// Fills in a job's `data`, given the time of its submission and a number from 0 to 1.
  std::function<void(job<Data>&, instant, double)> decorate{};
  /// Holds your own policies to every promise of `presets::fair_share`. Otherwise a promise is
  /// left out where a policy in the role of yours could mean to give it up.
  bool strict = false;
  /// Also gives nodes and jobs CPUs and memory, amends, holds and extends jobs, and books nodes.
  bool all_events = false;
};

namespace detail {

struct no_invariant {
  status operator()(const facts& /*view*/, std::span<const decision> /*decisions*/) const {
    return {};
  }
};

template <class Data>
random_scenario<Data> scenario_for(const conformance_options<Data>& how, std::uint64_t seed) {
  random_scenario<Data> given{seed};
  if (random dice{seed * 5}; how.all_events) add_resources(dice, given.machines, given.load);
  detail::decorate_all(how.decorate, seed, given.load);
  return given;
}

template <class Data, class Recipe>
void play_obedient(Recipe& recipe, auto& invariant, const conformance_options<Data>& how,
                   std::uint64_t seed, gate_record& gates, instant& now) {
  random_scenario<Data> given = detail::scenario_for(how, seed);
  auto scheduler = detail::make_twin<Data>(given.machines, recipe(given.options), {}, {}, false);
  if (random dice{seed * 7}; how.all_events) add_events(dice, scheduler, given.load);
  rule_watch watched{std::move(scheduler), invariant, gates};
  sim::simulator<decltype(watched)&, Data> host{watched, given.load};
  try {
    host.run_to(40h);
  } catch (...) {
    now = watched.view().now();
    throw;
  }
}

template <class Data, bool Snapshots, class Recipe>
void play_unruly(Recipe& recipe, const conformance_options<Data>& how, std::uint64_t seed,
                 instant& now) {
  const random_scenario<Data> given = detail::scenario_for(how, seed);
  const gpus_per_user gate{seed % 4 == 0 ? 12 : 0};
  twins schedulers{detail::make_twin<Data>(given.machines, recipe(given.options), gate, {}, false),
                   detail::make_twin<Data>(given.machines, recipe(given.options), gate, {}, true)};
  unruly_host<decltype(schedulers), Data, Snapshots> host{schedulers, given.load, seed,
                                                          how.all_events};
  for (; now <= 40h; now += 1min) host.play(now);
  host.check_ledger();
}

}  // namespace detail

/// Drives a composition through seeded random workloads, and returns the first violation. Under a
/// host where all goes wrong, it must decide alike with the queue's caches on and off and, if
/// `Snapshots`, after being saved and loaded. Under tight caps, late hosts, dear restarts, gates
/// and jobs that cannot checkpoint, it must keep the promises of the policies that it has.
///
/// A gate of yours must let some job through, and say when time alone will change its answer.
///
/// `recipe` takes each workload's `presets::options`, and returns a policy or a bundle.
/// `invariant(view, decisions)` returns a `status`, after each decision of a host that obeys.
template <class Data = no_data, bool Snapshots = true, class Recipe,
          class Invariant = detail::no_invariant>
status check_conformance(Recipe recipe, const conformance_options<Data>& how = {},
                         Invariant invariant = {}) {
  detail::gate_record gates;
  detail::findings found;
  detail::promise_check<Data, Recipe> promises{recipe, how.decorate, how.strict, found,
                                               how.all_events};
  for (std::uint64_t seed = how.first_seed; seed - how.first_seed < how.seeds; ++seed) {
    instant now{};
    try {
      detail::play_unruly<Data, Snapshots>(recipe, how, seed, now);
      detail::play_obedient(recipe, invariant, how, seed, gates, now);
    } catch (const std::exception& wrong) {
      return {error_code::invalid, allot::detail::join({"seed ", std::to_string(seed), ", at ",
                                                        to_string(now), ": ", wrong.what()})};
    }
    promises.play(seed);
    if (!found.first_failure().empty()) return {error_code::invalid, found.first_failure()};
  }
  if (gates.refused && !gates.any_funded) {
    return {error_code::invalid,
            allot::detail::join({"no job was ever funded: the gate ",
                                 allot::detail::quote(*gates.refused), " refuses everything"})};
  }
  return {};
}

}  // namespace allot::testing
