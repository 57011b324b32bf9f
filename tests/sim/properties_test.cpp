#include <algorithm>
#include <allot/sim/simulator.hpp>
#include <allot/testing/detail/random_site.hpp>
#include <allot/testing/detail/site_rules.hpp>

#include "schedulers/simulation.hpp"
#include "support/random_trial.hpp"

namespace allot::test {
namespace {

/// No node goes out, and the host releases each run within its grace.
trial punctual_trial(std::uint64_t seed) {
  trial given = random_trial(seed);
  given.load.events.clear();
  given.load.checkpoint = std::min(given.load.checkpoint, given.setup.options.time_slice.grace);
  return given;
}

TEST_CASE("every ready-made scheduler keeps the rules on random scenarios") {
  const std::string policy = GENERATE("fair-share", "horizon", "fair-horizon", "fair-tree", "fifo",
                                      "backfill", "priority");
  const auto seed = GENERATE(range(std::uint64_t{0}, seeds(60)));
  CAPTURE(policy, seed);
  trial given = random_trial(seed);
  given.run(policy);
  CHECK(given.figures.occupancy <= 1 + 1e-9);
}

TEST_CASE("every admitted job ends, and a replay repeats exactly") {
  const std::string policy = GENERATE("fair-share", "horizon", "fair-horizon", "fair-tree", "fifo",
                                      "backfill", "priority");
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
  const sim::schedule first = given.done;
  given.run(policy);
  const auto fields = [](const sim::row& run) {
    return std::tie(run.owner, run.start, run.funded, run.notice, run.end, run.outcome, run.why,
                    run.first_slice, run.slices);
  };
  CHECK(std::ranges::equal(first.runs, given.done.runs, {}, fields, fields));
  CHECK(first.slices == given.done.slices);
  CHECK(std::ranges::equal(first.rejections, given.done.rejections, {}, &sim::rejection::job,
                           &sim::rejection::job));
}

TEST_CASE("with CPUs, memory and bookings, every scheduler keeps the rules and ends every job") {
  using namespace testing::detail;
  const std::string policy = GENERATE("fair-share", "horizon", "fair-horizon", "fair-tree", "fifo",
                                      "backfill", "priority");
  findings found;
  for (std::uint64_t seed = 0; seed < seeds(20); ++seed) {
    CAPTURE(policy, seed);
    trial given = punctual_trial(seed);
    given.load.until.reset();
    given.load.services.clear();
    given.setup.options.realtime.services.clear();
    allot::detail::random dice{seed};
    add_resources(dice, given.setup.machines, given.load);
    for (runtime::task& job : given.load.jobs) {
      // Schedulers that never interrupt can keep a booking only if the estimates hold.
      job.request.estimate = job.length;
    }
    const auto scheduler = runtime::open_scheduler(policy, given.setup);
    for (booking_id id = 0; id < 3; ++id) {
      const booking next =
          random_booking(dice, id, 1h + up_to(dice, 30h), given.setup.machines.size(), given.load);
      if (scheduler->book({}, next)) given.load.bookings.push_back(next);
    }
    given.run(policy);
    check_bookings(given.load, given.done, {}, found);
    REQUIRE(is_blank(found.first_failure()));
    CHECK(given.figures.completed + given.figures.killed + given.figures.rejected ==
          std::ssize(given.load.jobs));
  }
  CHECK(found[promise::booking_clear].applied > 0);
  CHECK(found[promise::booking_owner].applied > 0);
}

/// Returns how many latest starts it checked.
int check_latest_starts(std::uint64_t seed, bool all_resumable) {
  CAPTURE(seed, all_resumable);
  trial given = punctual_trial(seed);
  const time_slice& contract = given.setup.options.time_slice;
  duration bound = contract.max_min_runtime + contract.grace;
  for (runtime::task& job : given.load.jobs) {
    job.request.resumable |= all_resumable;
    if (job.request.resumable) continue;
    // A reservation waits out a limit, and then as long again as it would to avoid a kill.
    const duration safe = std::max(job.request.time_limit.value_or(0h), contract.max_min_runtime);
    bound = std::max(bound, safe + contract.max_min_runtime + 2 * contract.grace);
  }
  for (service& next : given.setup.options.realtime.services) next.forecast = forecast::peak;
  given.run();
  const auto scheduler = runtime::open_scheduler("fair-share", given.setup);
  sim::simulator<runtime::any_scheduler&, runtime::fields> replay{*scheduler, given.load};
  int checked = 0;
  for (instant now = 1h; now < 36h; now += 7h) {
    replay.run_to(now);
    for (job_id id = 0; id < given.load.jobs.size(); ++id) {
      const std::optional<explanation> told = scheduler->explain(id);
      if (!told || !told->latest_start) continue;
      CAPTURE(id, now.count());
      const auto starts_in_time = [&](const sim::row& run) {
        return run.owner == id && run.start >= now && run.start <= *told->latest_start;
      };
      CHECK(*told->latest_start <= now + bound);
      CHECK(told->expected_start.value_or(never) <= *told->latest_start);
      CHECK(std::any_of(given.done.runs.begin(), given.done.runs.end(), starts_in_time));
      ++checked;
    }
  }
  return checked;
}

TEST_CASE("a job starts by the latest start that it was told, within the contract's bound") {
  const bool all_resumable = GENERATE(true, false);
  CAPTURE(all_resumable);
  int checked = 0;
  for (std::uint64_t seed = 0; seed < seeds(25); ++seed) {
    checked += check_latest_starts(seed, all_resumable);
  }
  CHECK(checked > 0);
}

TEST_CASE("an exact forecast leaves no demand unmet") {
  const std::string policy = GENERATE("fair-share", "horizon", "fair-horizon");
  // In the last two, picks that cut across blocks would leave a replica none.
  const auto seed = GENERATE(range(std::uint64_t{0}, seeds(60)), 792U, 997U);
  CAPTURE(policy, seed);
  trial given = punctual_trial(seed);
  for (runtime::task& job : given.load.jobs) job.request.estimate = job.length;
  for (sim::traffic& next : given.load.services) next.max_gpus.reset();
  for (service& next : given.setup.options.realtime.services) {
    next.forecast = forecast::exact;
    next.max_gpus.reset();
    next.max_swaps.reset();
  }
  given.run(policy);
  CHECK(near(given.figures.unmet_gpu_hours, 0));
}

}  // namespace
}  // namespace allot::test
