#include <algorithm>
#include <allot/sim/simulator.hpp>

#include "formats/schedule_csv.hpp"
#include "replay/replay.hpp"
#include "support/random_trial.hpp"

namespace allot::test {
namespace {

TEST_CASE("every ready-made scheduler keeps the rules on random scenarios") {
  const std::string policy = GENERATE("fair-share", "horizon", "fifo", "backfill", "priority");
  const auto seed = GENERATE(range(std::uint64_t{0}, seeds(60)));
  CAPTURE(policy, seed);
  trial given = random_trial(seed);
  given.run(policy);
  CHECK(given.figures.occupancy <= 1 + 1e-9);
}

TEST_CASE("every admitted job ends, and a replay repeats exactly") {
  const std::string policy = GENERATE("fair-share", "horizon", "fifo", "backfill", "priority");
  const auto seed = GENERATE(range(std::uint64_t{0}, seeds(20)));
  CAPTURE(policy, seed);
  trial given = random_trial(seed);
  given.load.until.reset();
  given.load.services.clear();
  given.setup.options.realtime.services.clear();
  given.run(policy);
  for (const runtime::task& job : given.load.jobs) {
    CAPTURE(job.name);
    if (!given.rejection(job.name).empty()) continue;
    REQUIRE(given.start(job.name) != never);
    CHECK(
        (!job.request.resumable || given.runs(job.name).back().outcome == sim::ending::completed));
  }
  const std::string first = runtime::schedule_csv(given.setup.machines, given.load, given.done);
  given.run(policy);
  CHECK(first == runtime::schedule_csv(given.setup.machines, given.load, given.done));
}

TEST_CASE("a job starts by the latest start that it was told, within the contract's bound") {
  const auto seed = GENERATE(range(std::uint64_t{0}, seeds(25)));
  CAPTURE(seed);
  trial given = random_trial(seed);
  given.load.events.clear();
  for (service& next : given.setup.options.realtime.services) next.forecast = forecast::peak;
  given.run();
  const time_slice& contract = given.setup.options.time_slice;
  const auto scheduler = runtime::open_scheduler("fair-share", given.setup);
  sim::simulator<runtime::any_scheduler&, runtime::fields> replay{*scheduler, given.load};
  for (instant now = 1h; now < 36h; now += 7h) {
    replay.run_to(now);
    for (job_id id = 0; id < given.load.jobs.size(); ++id) {
      const std::optional<explanation> told = scheduler->explain(id);
      if (!told || !told->latest_start) continue;
      CAPTURE(id, now.count());
      const auto starts_in_time = [&](const sim::row& run) {
        return run.owner == id && run.start >= now && run.start <= *told->latest_start;
      };
      CHECK(*told->latest_start <= now + contract.max_min_runtime + contract.grace);
      CHECK(told->expected_start.value_or(never) <= *told->latest_start);
      CHECK(std::any_of(given.done.runs.begin(), given.done.runs.end(), starts_in_time));
    }
  }
}

TEST_CASE("an exact forecast leaves no demand unmet") {
  const std::string policy = GENERATE("fair-share", "horizon");
  const auto seed = GENERATE(range(std::uint64_t{0}, seeds(60)));
  CAPTURE(policy, seed);
  trial given = random_trial(seed);
  given.load.events.clear();
  for (runtime::task& job : given.load.jobs) job.request.estimate = job.length;
  for (service& next : given.setup.options.realtime.services) {
    next.forecast = forecast::exact;
    next.gpus_per_replica = 1;
    next.max_swaps.reset();
  }
  given.run(policy);
  CHECK(near(given.figures.unmet_gpu_hours, 0));
}

}  // namespace
}  // namespace allot::test
