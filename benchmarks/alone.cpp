// `budgets` is timed without `fair_share` on purpose.
#define ALLOT_NO_WARNINGS

#include <allot/presets/options.hpp>

#include "busy.hpp"

/// The same events with one policy in the scheduler, and those that it needs.
namespace allot::bench {
namespace {

void alone(benchmark::State& state, const auto& policy) { time_policies(state, {}, policy); }

void briefly(benchmark::internal::Benchmark* timed) {
  timed->Iterations(20'000)->Apply(timed_by_event);
}

/// It holds an eighth of the cluster, and looks at its forecast every quarter of an hour.
realtime_elastic one_service() { return {{{.name = "chat", .min_gpus = 128}}}; }

BENCHMARK_CAPTURE(alone, no_policy, bundle{})->Apply(briefly);
BENCHMARK_CAPTURE(alone, budgets, testing::cluster_scale{}.options().budgets)->Apply(briefly);
BENCHMARK_CAPTURE(alone, fair_share, fair_share{})->Apply(briefly);
BENCHMARK_CAPTURE(alone, time_slice, time_slice{.lend_idle = true})->Apply(briefly);
BENCHMARK_CAPTURE(alone, contiguous, contiguous{})->Apply(briefly);
BENCHMARK_CAPTURE(alone, realtime_elastic, one_service())->Apply(briefly);

}  // namespace
}  // namespace allot::bench
