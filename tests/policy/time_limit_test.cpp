#include "support/trial.hpp"

namespace allot::test {
namespace {

entry limited(entry job, duration limit) {
  job.resumable = false;
  job.time_limit = limit;
  return job;
}

/// A day's job on the only node, and another account's job that waits for it from the first hour.
trial day_job_and_rival(duration limit = 48h) {
  trial run{1, 8};
  run.add(limited({.name = "day", .length = 24h, .gpus = 8, .account = "a"}, limit));
  run.add({.name = "rival", .submit = 1h, .length = 1h, .account = "b"});
  return run;
}

TEST_CASE("a job that cannot checkpoint runs to its limit, and the latest start counts that") {
  trial run = day_job_and_rival();
  run.run();
  CHECK(run.notices() == 0);
  CHECK(run.start("rival") == 24h);
  CHECK(run.why("day", 1h).protected_until == 48h);
  CHECK(run.why("rival", 2h).latest_start == 48h + 5min);
}

TEST_CASE("it runs to its limit through a drain") {
  trial run = day_job_and_rival();
  run.load.events = {{2h, 0, sim::node_action::drain}, {30h, 0, sim::node_action::restore}};
  run.run();
  CHECK(run.figures.killed == 0);
  CHECK(run.start("rival") == 30h);
}

TEST_CASE("a job that overruns its limit yields when others were told that it would") {
  trial run = day_job_and_rival(10h);
  run.run();
  CHECK(run.start("rival") == 10h);
  CHECK(run.figures.killed == 1);
  CHECK(near(run.figures.lost_gpu_hours, 80));
}

TEST_CASE("a limit protects only up to max_time_limit, and the nearest budget's counts") {
  trial run = day_job_and_rival();
  run.setup.options.time_slice.max_time_limit = GENERATE(0h, 47h);
  run.run();
  CHECK(run.notice("day") == 8h);
  CHECK(mentions(run.why("day", 1h).summary, "can be ended as a last resort"));

  run.setup.options.budgets = {{"a", 1, {}, 48h}, {"b", 1}};
  run.run();
  CHECK(run.notices() == 0);
}

TEST_CASE("a limit protects neither a resumable job nor an unfunded one") {
  trial run = day_job_and_rival();
  job<runtime::fields>& day = run.load.jobs[0].request;
  if (GENERATE(true, false)) {
    day.resumable = true;
  } else {
    day.min_runtime = 0h;
  }
  run.run();
  CHECK(run.start("rival") == 1h);
}

TEST_CASE("a cap must have room for a whole limit, and one that never could ignores it") {
  trial run{1, 8};
  run.setup.options.budgets = {{"a", 1, 100.0}};
  run.add(2, limited({.name = "fits", .length = 1h, .account = "a"}, 60h));
  run.add(limited({.name = "never", .submit = 3h, .length = 1h, .account = "a"}, 101h));
  run.run();
  CHECK(run.start("fits1") == 1h);
  CHECK(run.why("never", 3h).protected_until == 11h);
  CHECK(mentions(run.why("never", 3h).summary, "has no room for its time limit"));
}

TEST_CASE("time_limit_cost multiplies the charge for time beyond max_min_runtime") {
  trial run = day_job_and_rival();
  run.setup.options.time_slice.time_limit_cost = 3;
  run.add({.name = "after", .submit = 26h, .length = 1h, .account = "a"});
  CHECK(near(run.why("after", 26h).standings.at(0).used_gpu_hours, 8 * (8 + 3 * 16)));
}

TEST_CASE("an account gains no share by limits") {
  trial run{1, 8};
  run.add(400, limited({.name = "rigid", .length = 20h, .account = "rigid"}, 48h));
  run.add(400, {.name = "supple", .length = 20h, .account = "supple"});
  run.run(28 * 24h);
  CHECK(run.account("rigid").funded_gpu_hours < 1.05 * run.account("supple").funded_gpu_hours);
  CHECK(run.figures.killed == 0);
}

TEST_CASE("nor a job a place in its account's queue, while the account's other jobs borrow") {
  trial run{1, 8};
  run.setup.options.budgets = {{"team", 1}, {"idle", 1}};
  run.setup.options.time_slice.lend_idle = true;
  run.add(100, {.name = "supple", .length = 6h, .account = "team"}, 45min);
  run.add(100, limited({.name = "rigid", .submit = 1s, .length = 6h, .account = "team"}, 7h),
          45min);
  run.run(72h);
  CHECK(run.start("supple30") != never);
  CHECK(run.start("rigid70") == never);
}

TEST_CASE("jobs that end at about the same time share a node") {
  trial run{2, 4};
  run.add(limited({.name = "hour", .length = 1h, .gpus = 3}, 1h));
  run.add(limited({.name = "days", .length = 50h, .gpus = 2}, 60h));
  run.add(limited({.name = "day", .submit = 1min, .length = 20h}, 24h));
  run.add({.name = "whole", .submit = 2min, .length = 1h, .gpus = 4});
  run.run();
  CHECK(run.gpus("day") == "6");
  CHECK(run.start("whole") == 1h);
}

TEST_CASE("a reservation takes each node that clears before its limit") {
  trial run{3, 8};
  run.add(limited({.name = "early", .length = 61min, .gpus = 8, .account = "a"}, 90h));
  run.add(limited({.name = "soon", .length = 3h, .gpus = 8, .account = "a"}, 20h));
  run.add(limited({.name = "late", .length = 30h, .gpus = 8, .account = "a"}, 30h));
  run.add({.name = "wide", .submit = 1min, .length = 1h, .gpus = 16, .account = "b"});
  run.add(8, limited({.name = "filler", .submit = 61min, .length = 50h, .account = "c"}, 50h));
  run.run();
  CHECK(run.start("wide") == 3h);
}

TEST_CASE("an account that is ahead leaves a few GPUs within reach of short jobs") {
  trial run{13, 8};
  run.setup.options.budgets = {{"hungry", 1}, {"calm", 1}};
  run.add(500, limited({.name = "sweep", .length = 20h, .account = "hungry"}, 24h), 1min);
  run.add(limited({.name = "debug", .submit = 30h, .length = 5min, .account = "calm"}, 10min));
  run.run(40h);
  CHECK(run.held("hungry", 29h) == 101);
  CHECK(run.start("debug") == 30h);
  CHECK(run.why("sweep499", 29h).why == cause::over_share);
}

TEST_CASE("but it idles no whole node of a small cluster for that") {
  trial run{5, 8};
  run.setup.options.budgets = {{"hungry", 1}, {"calm", 1}};
  run.add(50, limited({.name = "sweep", .length = 20h, .gpus = 8, .account = "hungry"}, 24h), 1min);
  run.run(40h);
  CHECK(run.held("hungry", 29h) == 40);
}

}  // namespace
}  // namespace allot::test
