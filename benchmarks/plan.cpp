#include <benchmark/benchmark.h>

#include <allot/runtime/detail/any_scheduler.hpp>
#include <cstdlib>
#include <filesystem>
#include <set>

#include "formats/scenario.hpp"

namespace allot::bench {
namespace {

/// The first plan of a scenario: every job of time 0 waits, and nothing is remembered.
void plan(benchmark::State& state, const std::filesystem::path& folder) {
  const runtime::scenario given = runtime::read_scenario(folder);
  const auto waiting = runtime::open_scheduler("horizon", given.setup);
  for (const sim::traffic& service : given.load.services) {
    static_cast<void>(waiting->demand({}, service.service, service.curve.at({})));
  }
  job_id jobs = 0;
  for (runtime::task task : given.load.jobs) {
    task.request.id = jobs;
    if (task.submit == instant{} && waiting->submit({}, task.request)) ++jobs;
  }
  for ([[maybe_unused]] auto iteration : state) {
    state.PauseTiming();
    const auto scheduler = waiting->copy();
    state.ResumeTiming();
    benchmark::DoNotOptimize(scheduler->decide({}));
  }
  state.counters["gpus"] = given.setup.machines.gpus();
  state.counters["jobs"] = static_cast<double>(jobs);
}

/// One benchmark for each scenario in `ALLOT_PLAN_SCENARIOS`, or else in the examples.
bool register_plans() noexcept {
  const char* chosen = std::getenv("ALLOT_PLAN_SCENARIOS");  // NOLINT(concurrency-mt-unsafe)
  std::error_code missing;
  const std::filesystem::directory_iterator entries{
      chosen != nullptr ? chosen : ALLOT_SOURCE_DIR "/examples/planning", missing};
  for (const auto& folder : std::set<std::filesystem::path>(begin(entries), end(entries))) {
    if (!std::filesystem::exists(folder / "scenario.toml", missing)) continue;
    benchmark::RegisterBenchmark(("plan/" + folder.filename().string()).c_str(), plan, folder)
        ->Unit(benchmark::kMillisecond);
  }
  return !missing;
}

[[maybe_unused]] const bool registered = register_plans();

}  // namespace
}  // namespace allot::bench
