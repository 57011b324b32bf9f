#pragma once

#include <algorithm>
#include <allot/sim/detail/percentile.hpp>
#include <allot/testing/busy_cluster.hpp>

namespace allot::testing {

/// The body of a Google Benchmark with `UseManualTime()`: each iteration is one event of `host`,
/// timed by your `Clock`. Percentiles go in the counters, and so does the total of allocations if
/// `allocations` returns a running count of them.
template <class Clock, class State, class Scheduler>
void time_events(State& state, busy_cluster<Scheduler>& host,
                 std::size_t (*allocations)() = nullptr) {
  const auto allocated = [&] {
    return allocations != nullptr ? static_cast<double>(allocations()) : 0;
  };
  std::vector<double> all;
  std::vector<double> starting;
  double allocated_in_all = 0;
  double allocated_in_starting = 0;
  double notices = 0;
  double free = 0;
  for ([[maybe_unused]] auto iteration : state) {
    const double before = allocated();
    const auto began = Clock::now();
    const std::span<const decision> decisions = host.event();
    const std::chrono::duration<double, std::micro> took = Clock::now() - began;
    const double calls = allocated() - before;
    state.SetIterationTime(took.count() / 1e6);
    const auto count = [&](action what) {
      return std::count_if(decisions.begin(), decisions.end(),
                           [what](const decision& next) { return next.what == what; });
    };
    all.push_back(took.count());
    allocated_in_all += calls;
    if (count(action::start) > 0) {
      starting.push_back(took.count());
      allocated_in_starting += calls;
    }
    notices += static_cast<double>(count(action::preempt));
    free += host.scheduler().view().free_gpus();
    host.prepare();
  }
  const auto events = static_cast<double>(all.size());
  state.counters["p50_us"] = sim::detail::percentile(all, 0.5).value_or(0);
  state.counters["p99_us"] = sim::detail::percentile(all, 0.99).value_or(0);
  state.counters["start_p50_us"] = sim::detail::percentile(starting, 0.5).value_or(0);
  state.counters["start_p99_us"] = sim::detail::percentile(starting, 0.99).value_or(0);
  state.counters["start_share"] = static_cast<double>(starting.size()) / events;
  state.counters["notices_an_event"] = notices / events;
  state.counters["occupancy"] = 1 - free / events / host.scheduler().view().cluster().gpus();
  if (allocations == nullptr) return;
  state.counters["allocations"] = allocated_in_all;
  state.counters["start_allocations"] = allocated_in_starting;
}

}  // namespace allot::testing
