#include <benchmark/benchmark.h>

#include <allot/presets/fair_share.hpp>
#include <allot/testing/time_events.hpp>

#include "power_cap.hpp"

void with_power_cap(benchmark::State& state) {
  const allot::testing::cluster_scale size{.gpus = 1024, .waiting = 3000, .accounts = 150};
  const allot::bundle policies{allot::presets::fair_share(size.options()), power_cap{700'000}};
  allot::testing::busy_cluster host{allot::make_scheduler(size.machines(), policies), size};
  host.warm_up(std::chrono::hours{2});
  allot::testing::time_events<std::chrono::steady_clock>(state, host);
}
BENCHMARK(with_power_cap)->UseManualTime()->Iterations(1000);
