#include <benchmark/benchmark.h>

#include <algorithm>
#include <allot/presets/fair_share.hpp>
#include <chrono>

#include "../tests/support/naive_planner.hpp"
#include "allocations.hpp"
#include "busy_cluster.hpp"

namespace allot::bench {
namespace {

using namespace std::chrono_literals;

double percentile(std::vector<double>& times, double part) {
  if (times.empty()) return 0;
  const auto chosen = times.begin() + std::lround(part * static_cast<double>(times.size() - 1));
  std::nth_element(times.begin(), chosen, times.end());
  return *chosen;
}

template <class Scheduler>
void time_events(benchmark::State& state, Scheduler scheduler, const scale& size,
                 duration warm_up) {
  busy_cluster host{std::move(scheduler), size};
  for (host.prepare(); host.now() < warm_up; host.prepare()) host.event();

  std::vector<double> all;
  std::vector<double> starting;
  double allocated = 0;
  double notices = 0;
  double held = 0;
  for ([[maybe_unused]] auto iteration : state) {
    const std::size_t before = allocations();
    const auto began = std::chrono::steady_clock::now();
    const std::span<const decision> decisions = host.event();
    const std::chrono::duration<double, std::micro> took = std::chrono::steady_clock::now() - began;
    allocated += static_cast<double>(allocations() - before);
    state.SetIterationTime(took.count() / 1e6);
    const auto count = [&](action what) {
      return std::count_if(decisions.begin(), decisions.end(),
                           [what](const decision& next) { return next.what == what; });
    };
    all.push_back(took.count());
    if (count(action::start) > 0) starting.push_back(took.count());
    notices += static_cast<double>(count(action::preempt));
    held += 1 - host.scheduler().view().free_gpus() / static_cast<double>(size.gpus);
    host.prepare();
  }
  const auto events = static_cast<double>(all.size());
  state.counters["p50_us"] = percentile(all, 0.5);
  state.counters["p99_us"] = percentile(all, 0.99);
  state.counters["start_p50_us"] = percentile(starting, 0.5);
  state.counters["start_p99_us"] = percentile(starting, 0.99);
  state.counters["start_share"] = static_cast<double>(starting.size()) / events;
  state.counters["notices"] = notices / events;
  state.counters["allocations"] = allocated / events;
  state.counters["occupancy"] = held / events;
}

scale scale_of(const benchmark::State& state) {
  const auto times = static_cast<int>(state.range(0) / 1024);
  return {1024 * times, 3000 * times, 150 * times};
}

void event(benchmark::State& state) {
  const scale size = scale_of(state);
  time_events(state, presets::fair_share(size.machines(), size.options()), size, 2 * 24h);
}

void event_naive(benchmark::State& state) {
  const scale size = scale_of(state);
  time_events(state, presets::fair_share(size.machines(), size.options(), test::naive_planner{}),
              size, 24h);
}

BENCHMARK(event)->Arg(1024)->Arg(10240)->Iterations(100'000)->UseManualTime()->Unit(
    benchmark::kMicrosecond);
BENCHMARK(event_naive)
    ->Arg(1024)
    ->Iterations(2'000)
    ->UseManualTime()
    ->Unit(benchmark::kMicrosecond);

}  // namespace
}  // namespace allot::bench
