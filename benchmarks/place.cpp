#include <benchmark/benchmark.h>

#include <allot/detail/random.hpp>
#include <allot/parts/block_finder.hpp>
#include <vector>

namespace allot::bench {
namespace {

/// Finds and takes a block of 1 to 64 GPUs, on a cluster that random releases keep fragmented.
/// The time includes giving one block back.
void place(benchmark::State& state) {
  const cluster machines = cluster::uniform(static_cast<int>(state.range(0) / 8), 8);
  const block_finder finder{machines};
  gpu_pool pool = gpu_pool::full(machines);
  detail::random dice{1};
  std::vector<block> held;
  block found;
  double misses = 0;
  for ([[maybe_unused]] auto iteration : state) {
    if (finder.find(pool, {.gpus = 1 + dice.below(1 << dice.below(7))}, found)) {
      pool.remove(found);
      held.push_back(found);
    } else {
      ++misses;
    }
    while (pool.count() < machines.gpus() / 4) {
      std::swap(held[dice.below(held.size())], held.back());
      pool.add(held.back());
      held.pop_back();
    }
  }
  state.counters["misses"] = {misses, benchmark::Counter::kAvgIterations};
}

BENCHMARK(place)->Arg(1024)->Arg(10240);

}  // namespace
}  // namespace allot::bench
