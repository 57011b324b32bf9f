#pragma once

#include <allot/testing/detail/unruly_host.hpp>
#include <functional>

namespace allot::testing {

template <class Data = no_data>
struct conformance_options {
  /// Each seed is one workload: up to 100 jobs on up to 6 nodes, for 40 hours.
  std::uint64_t first_seed = 1;
  std::uint64_t seeds = 20;
  /// Fills in a job's `data`, given the time of its submission and a number from 0 to 1.
  std::function<void(job<Data>&, instant, double)> decorate{};
};

/// Drives a composition through seeded random workloads, under a host where all goes wrong, and
/// returns the first violation. It must decide alike with the queue's caches on and off and, if
/// `Snapshots`, after being saved and loaded.
///
/// `recipe` takes each workload's `presets::options`, and returns a policy or a bundle.
template <class Data = no_data, bool Snapshots = true, class Recipe>
status check_conformance(Recipe recipe, const conformance_options<Data>& how = {}) {
  using namespace std::chrono_literals;
  for (std::uint64_t seed = how.first_seed; seed - how.first_seed < how.seeds; ++seed) {
    detail::random_scenario<Data> given{seed};
    detail::random dice{seed};
    for (sim::task<Data>& task : given.load.jobs) {
      if (how.decorate) how.decorate(task.request, task.submit, dice.fraction());
    }
    instant now{};
    try {
      detail::twins twins{detail::make_twin<Data>(given.machines, recipe(given.options), false),
                          detail::make_twin<Data>(given.machines, recipe(given.options), true)};
      detail::unruly_host<decltype(twins), Data, Snapshots> host{twins, given.load, seed};
      for (; now <= 40h; now += 1min) host.play(now);
      host.check_ledger();
    } catch (const std::exception& wrong) {
      return {error_code::invalid, allot::detail::join({"seed ", std::to_string(seed), ", at ",
                                                        to_string(now), ": ", wrong.what()})};
    }
  }
  return {};
}

}  // namespace allot::testing
