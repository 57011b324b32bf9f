#include <benchmark/benchmark.h>

#include <allot/presets/fair_share.hpp>
#include <allot/testing/naive_planner.hpp>

#include "busy.hpp"

namespace allot::bench {
namespace {

void event(benchmark::State& state) {
  testing::cluster_scale size = scale_of(state);
  // Eight days of the largest cluster are fifteen million events.
  size.starts_settled = size.gpus > 10240;
  time_policies(state, size, presets::fair_share(size.options()),
                size.starts_settled ? 48h : usual_warm_up);
}

/// As `event`, where nodes have 12 CPUs and 48 GiB for each GPU. Jobs ask for one of `range(1)`
/// pairs, from a quarter of that to a half more, so that either can run out before the GPUs do.
void event_resources(benchmark::State& state) {
  const testing::cluster_scale size = scale_of(state);
  const cluster machines{std::vector(static_cast<std::size_t>(size.gpus / 8),
                                     node{.model = "H100", .cpus = 96, .memory_gib = 384})};
  const auto kinds = static_cast<int>(state.range(1));
  const auto decorate = [kinds, dice = detail::random{2}](job<>& request, instant /*now*/) mutable {
    const int kind = dice.below(kinds);
    // A job that fills its nodes can have no more than they do.
    const auto part = [&](int step) {
      return std::min(0.25 + 1.25 * step / (kinds - 1), request.gpus < 8 ? 1.5 : 1);
    };
    request.cpus = 12 * part(kind) * request.gpus;
    request.memory_gib = 48 * part((kind + 1) % kinds) * request.gpus;
  };
  testing::busy_cluster host{make_scheduler(machines, presets::fair_share(size.options())), size,
                             decorate};
  host.warm_up(usual_warm_up);
  testing::time_events<std::chrono::steady_clock>(state, host, allocations);
  state.counters["free_gpus"] = host.scheduler().view().free_gpus();
}

void event_naive(benchmark::State& state) {
  const testing::cluster_scale size = scale_of(state);
  time_policies(state, size, bundle{presets::fair_share(size.options()), testing::naive_planner{}},
                24h);
}

/// The expected starts of all waiting jobs, from one forward run.
void estimates(benchmark::State& state) {
  const testing::cluster_scale size = scale_of(state);
  testing::busy_cluster host{make_scheduler(size.machines(), presets::fair_share(size.options())),
                             size};
  host.warm_up(usual_warm_up);
  std::vector<waiting_job> lines;
  for ([[maybe_unused]] auto iteration : state) lines = host.scheduler().waiting(true);
  const auto has_start = [](const waiting_job& line) { return line.expected_start.has_value(); };
  state.counters["waiting"] = static_cast<double>(lines.size());
  state.counters["estimated"] =
      static_cast<double>(std::count_if(lines.begin(), lines.end(), has_start));
}

/// What a scheduler's heap grows by for each of `range(0)` more jobs in the queue of a busy
/// cluster.
void memory(benchmark::State& state) {
  const testing::cluster_scale size;
  const auto waiting = static_cast<int>(state.range(0));
  for ([[maybe_unused]] auto iteration : state) {
    const std::size_t before = heap_bytes();
    auto scheduler = make_scheduler(size.machines(), presets::fair_share(size.options()));
    detail::random dice{1};
    job_id next = 0;
    const auto bytes_after = [&](int jobs) {
      for (; jobs > 0; --jobs, ++next) {
        job<> request = sim::detail::draw_job<no_data>(dice, 128).request;
        request.id = next;
        request.account = request.user =
            testing::cluster_scale::account(static_cast<int>(next) % size.accounts);
        if (!scheduler.submit({}, request)) state.SkipWithError("a job was refused");
      }
      benchmark::DoNotOptimize(scheduler.decide({}));
      return static_cast<double>(heap_bytes() - before);
    };
    const double busy = bytes_after(size.waiting);
    state.counters["bytes_a_job"] = (bytes_after(waiting) - busy) / waiting;
    state.counters["bytes_before"] = busy;
  }
}

BENCHMARK(event)->Arg(1024)->Arg(10240)->Arg(102400)->Iterations(100'000)->Apply(timed_by_event);
BENCHMARK(event_resources)
    ->Args({1024, 4})
    ->Args({1024, 16})
    ->Iterations(100'000)
    ->Apply(timed_by_event);
BENCHMARK(event_naive)->Arg(1024)->Iterations(2'000)->Apply(timed_by_event);
BENCHMARK(estimates)->Arg(1024)->Unit(benchmark::kMillisecond);
BENCHMARK(memory)->Arg(3'000)->Arg(30'000)->Arg(300'000)->Iterations(1)->Unit(
    benchmark::kMillisecond);

}  // namespace
}  // namespace allot::bench
