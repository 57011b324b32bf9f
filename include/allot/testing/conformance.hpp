#pragma once

#include <allot/testing/detail/promises.hpp>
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
};

namespace detail {

template <class Data, bool Snapshots, class Recipe>
void play_unruly(Recipe& recipe, const decorator<Data>& decorate, std::uint64_t seed,
                 instant& now) {
  random_scenario<Data> given{seed};
  detail::decorate_all(decorate, seed, given.load);
  const gpus_per_user gate{seed % 4 == 0 ? 12 : 0};
  twins schedulers{detail::make_twin<Data>(given.machines, recipe(given.options), gate, {}, false),
                   detail::make_twin<Data>(given.machines, recipe(given.options), gate, {}, true)};
  unruly_host<decltype(schedulers), Data, Snapshots> host{schedulers, given.load, seed};
  for (; now <= 40h; now += 1min) host.play(now);
  host.check_ledger();
}

}  // namespace detail

/// Drives a composition through seeded random workloads, and returns the first violation. Under a
/// host where all goes wrong, it must decide alike with the queue's caches on and off and, if
/// `Snapshots`, after being saved and loaded. Under tight caps, late hosts, dear restarts, gates
/// and jobs that cannot checkpoint, it must keep the promises of the policies that it has.
///
/// `recipe` takes each workload's `presets::options`, and returns a policy or a bundle.
template <class Data = no_data, bool Snapshots = true, class Recipe>
status check_conformance(Recipe recipe, const conformance_options<Data>& how = {}) {
  detail::findings found;
  detail::promise_check<Data, Recipe> promises{recipe, how.decorate, how.strict, found};
  for (std::uint64_t seed = how.first_seed; seed - how.first_seed < how.seeds; ++seed) {
    instant now{};
    try {
      detail::play_unruly<Data, Snapshots>(recipe, how.decorate, seed, now);
    } catch (const std::exception& wrong) {
      return {error_code::invalid, allot::detail::join({"seed ", std::to_string(seed), ", at ",
                                                        to_string(now), ": ", wrong.what()})};
    }
    promises.play(seed);
    if (!found.first_failure().empty()) return {error_code::invalid, found.first_failure()};
  }
  return {};
}

}  // namespace allot::testing
