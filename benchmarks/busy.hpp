#pragma once

#include <benchmark/benchmark.h>

#include <allot/engine/scheduler.hpp>
#include <allot/testing/time_events.hpp>
#include <chrono>

#include "allocations.hpp"

namespace allot::bench {

using namespace std::chrono_literals;

/// Longer than the ledger's window, so that use is leaving it too.
inline constexpr duration usual_warm_up = 8 * 24h;

/// The benchmark's argument is the number of GPUs. The queue and the accounts grow with it.
[[nodiscard]] inline testing::cluster_scale scale_of(const benchmark::State& state) {
  const auto times = static_cast<int>(state.range(0) / 1024);
  return {1024 * times, 3000 * times, 150 * times};
}

inline void timed_by_event(benchmark::internal::Benchmark* timed) {
  timed->UseManualTime()->Unit(benchmark::kMicrosecond);
}

void time_host(benchmark::State& state, auto host, duration warm_up = usual_warm_up) {
  host.warm_up(warm_up);
  testing::time_events<std::chrono::steady_clock>(state, host, allocations);
}

void time_policies(benchmark::State& state, const testing::cluster_scale& size,
                   const auto& policies, duration warm_up = usual_warm_up) {
  time_host(state, testing::busy_cluster{make_scheduler(size.machines(), policies), size}, warm_up);
}

}  // namespace allot::bench
