#include "support/trial.hpp"

namespace allot::test {
namespace {

trial crowded() {
  trial run{1, 4};
  run.load.checkpoint = 60s;
  run.setup.options.budgets = {{"lab/a", 25_percent}, {"lab/b", 75_percent}};
  run.add({.name = "holder", .gpus = 3, .account = "lab/a", .min_runtime = 4h});
  run.add({.name = "wide",
           .submit = 1h,
           .length = 2h,
           .gpus = 4,
           .account = "lab/b",
           .min_runtime = 2h});
  run.add({.name = "behind", .submit = 1h, .gpus = 2, .account = "lab/a"});
  return run;
}

TEST_CASE("a reserved job is told who is in the way, and its latest start") {
  const trial run = crowded();
  const explanation told = run.why("wide", 2h);
  CHECK(told.why == cause::reservation);
  CHECK((told.gpus == 4 && told.free_gpus == 1 && told.shortfall == 3 && told.jobs_ahead == 0));
  REQUIRE(told.in_the_way.size() == 1);
  CHECK((told.in_the_way[0].job == run.id("holder") && told.in_the_way[0].until == 4h));
  CHECK(told.latest_start == 4h + 5min);
  CHECK(told.expected_start == 4h);
}

TEST_CASE("a job behind others is told its account's share, use and rank") {
  const explanation told = crowded().why("behind", 2h);
  CHECK(told.why == cause::capacity);
  CHECK(told.jobs_ahead == 1);
  CHECK_FALSE(told.latest_start);
  CHECK(told.expected_start == 6h);
  REQUIRE(told.standings.size() == 2);
  const standing& own = told.standings[1];
  CHECK((own.account == "lab/a" && own.rank == 2 && own.siblings == 2));
  CHECK((near(own.share, 0.25) && near(own.used_gpu_hours, 6) && near(own.promised_gpu_hours, 6)));
  CHECK(mentions(told.summary, "needs 2 GPUs, with 1 free"));
}

TEST_CASE("an interrupted job is told why, and for whom") {
  const trial run = crowded();
  CHECK(run.why("holder", 4h + 30s).state == job_state::leaving);
  CHECK(run.why("wide", 4h + 30s).why == cause::hand_over);
  const interruption notice = run.why("holder", 5h).interrupted.value();
  CHECK((notice.why == cause::reservation && notice.at == 4h && notice.for_job == run.id("wide")));
}

TEST_CASE("scattered GPUs are named as the cause") {
  trial run{2, 4};
  run.add(2, {.name = "holder", .gpus = 3, .min_runtime = 8h});
  run.add({.name = "pair", .gpus = 2});
  const explanation told = run.why("pair", 1h);
  CHECK(told.why == cause::fragmentation);
  CHECK((told.free_gpus == 2 && told.shortfall == 1));
}

}  // namespace
}  // namespace allot::test
