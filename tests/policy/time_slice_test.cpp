#include "support/trial.hpp"

namespace allot::test {
namespace {

TEST_CASE("minimum runtimes have defaults and a maximum") {
  trial run{1, 4};
  run.add({.name = "resumable"});
  run.add({.name = "fragile", .resumable = false});
  run.add({.name = "greedy", .min_runtime = 9h});
  run.run(1h);
  CHECK(run.why("resumable", 0s).protected_until == 1h);
  CHECK(run.why("fragile", 0s).protected_until == 8h);
  CHECK(mentions(run.rejection("greedy"), "ask for 8h or less"));
}

TEST_CASE("useless victims: no notice until a whole node can clear") {
  trial run{2, 4};
  for (const int node : {0, 1}) {
    const std::string suffix = std::to_string(node);
    run.add({.name = "safe" + suffix,
             .submit = 2s * node,
             .gpus = 2,
             .account = "a",
             .min_runtime = 8h});
    run.add({.name = "unfunded" + suffix,
             .submit = 2s * node + 1s,
             .gpus = 2,
             .account = "a",
             .min_runtime = 0h});
  }
  run.add({.name = "wide", .submit = 1h, .gpus = 4, .account = "b"});
  run.run(8h + 1s);
  for (const sim::row& next : run.done.runs) CHECK(next.notice >= 8h);
  CHECK(run.notice("unfunded0") == 8h);
  CHECK(run.start("wide") == 8h);
}

TEST_CASE("too many victims: exactly one stops") {
  trial run{1, 4};
  run.load.checkpoint = 60s;
  run.add(2, {.name = "unfunded", .gpus = 2, .min_runtime = 0h});
  run.add({.name = "funded", .submit = 10min, .gpus = 2});
  run.run(1h);
  CHECK(run.notices() == 1);
  CHECK(run.start("funded") == 11min);
}

TEST_CASE("GPUs that a wide victim leaves over serve the next job, with no second victim") {
  trial run{2, 4};
  run.load.checkpoint = 60s;
  run.add(2, {.name = "unfunded", .gpus = 4, .min_runtime = 0h});
  run.add(2, {.name = "funded", .submit = 10min}, 10s);
  run.run(1h);
  CHECK(run.notices() == 1);
  CHECK(run.start("funded1") == 11min);
}

TEST_CASE("victims are unfunded, then resumable, then small") {
  trial run{1, 5};
  run.add({.name = "wide", .gpus = 2, .account = "a"});
  run.add({.name = "fragile", .account = "a", .min_runtime = 1h, .resumable = false});
  run.add({.name = "small", .account = "a"});
  run.add({.name = "unfunded", .account = "a", .min_runtime = 0h});
  run.add(3, {.name = "newcomer", .submit = 20h, .account = "b"}, 1min);
  run.run(20h + 10min);
  CHECK(run.notice("unfunded") == 20h);
  CHECK(run.notice("small") == 20h + 1min);
  CHECK(run.notice("wide") == 20h + 2min);
  CHECK(run.notice("fragile") == never);
}

TEST_CASE("starved wide job: it starts within the longest minimum runtime plus grace") {
  trial run{1, 4};
  run.load.checkpoint = 5min;
  run.setup.options.time_slice.lend_idle = GENERATE(false, true);
  run.add(100, {.name = "small", .length = 9h, .account = "busy", .min_runtime = 8h}, 2h);
  run.add({.name = "wide", .submit = 21h, .length = 1h, .gpus = 4, .account = "idle"});
  run.run(72h);
  CHECK(run.start("wide") <= 21h + 8h + 5min);
}

TEST_CASE("a wide job is not starved by a small run of an account that always ranks better") {
  trial run{1, 4};
  run.add({.name = "modest", .account = "modest"});
  run.add(3, {.name = "small", .account = "busy"});
  run.add({.name = "wide", .submit = 2h, .length = 1h, .gpus = 4, .account = "busy"});
  run.run(72h);
  CHECK(run.start("wide") == 10h);
}

TEST_CASE("others use reserved GPUs only if they can be cleared in time") {
  trial run{1, 4};
  run.add({.name = "holder", .gpus = 2, .account = "a", .min_runtime = 4h});
  run.add({.name = "wide", .submit = 1min, .length = 1h, .gpus = 4, .account = "b"});
  run.add({.name = "long", .submit = 2min, .account = "c", .min_runtime = 8h});
  run.add({.name = "brief", .submit = 3min, .account = "d", .min_runtime = 1h});
  run.run(6h);
  CHECK(run.start("brief") == 3min);
  CHECK(run.start("wide") == 4h);
  CHECK(run.start("long") == 5h);
}

TEST_CASE("a reservation comes forward when its runs end early") {
  trial run{1, 2};
  run.add({.name = "early", .length = 1h, .account = "a", .min_runtime = 8h});
  run.add({.name = "late", .account = "a", .min_runtime = 2h});
  run.add({.name = "wide", .submit = 1min, .gpus = 2, .account = "b"});
  run.run(3h);
  CHECK(run.start("wide") == 2h);
}

TEST_CASE("stolen hand-over: GPUs are held for the job that they were freed for") {
  trial run{1, 4};
  run.load.checkpoint = 2min;
  run.add({.name = "victim", .gpus = 3, .min_runtime = 0h});
  run.add({.name = "winner", .submit = 10min, .length = 30min, .gpus = 4, .account = "b"});
  run.add({.name = "small", .submit = 11min, .account = "c", .min_runtime = 1min});
  run.run(1h);
  CHECK(run.start("winner") == 12min);
  CHECK(run.start("small") == 42min);
}

TEST_CASE("in its own account a run yields to a higher priority or a short job, not to an equal") {
  trial run{1, 1};
  run.add({.name = "holder"});
  run.add({.name = "equal", .submit = 2h});
  run.add({.name = "short", .submit = 3h, .length = 5min, .min_runtime = 10min});
  run.add({.name = "higher", .submit = 3h + 30min, .length = 5min, .priority = 2});
  run.run(48h);
  CHECK(run.start("short") == 3h);
  CHECK(run.runs("holder").at(1).start == 3h + 5min);
  CHECK(run.start("higher") == 4h + 5min);
  CHECK(run.start("equal") == never);
}

TEST_CASE("a victim that is not resumable ends") {
  trial run{1, 1};
  run.add({.name = "fragile", .account = "a", .resumable = false});
  run.add({.name = "next", .submit = 1h, .length = 1h, .account = "b"});
  run.run();
  CHECK(run.runs("fragile").size() == 1);
  CHECK(run.notice("fragile") == 8h);
  CHECK(run.done.end == 9h);
}

TEST_CASE("turns: with rotate, equal jobs run in turn") {
  trial run{1, 8};
  run.load.checkpoint = GENERATE(0s, 60s);
  run.setup.options.time_slice.rotate = true;
  run.setup.options.time_slice.max_min_runtime = 30min;
  run.add(3, {.name = "job", .gpus = 8, .min_runtime = 30min});
  run.run(6h);
  REQUIRE(run.done.runs.size() == 12);
  for (std::size_t turn = 0; turn < run.done.runs.size(); ++turn) {
    CHECK(run.done.runs[turn].owner == turn % 3);
    CHECK(run.done.runs[turn].start == (30min + run.load.checkpoint) * turn);
  }
}

TEST_CASE("with rotate, one waiting job pushes out one run, and all get equal time") {
  trial run{1, 3};
  run.setup.options.time_slice.rotate = true;
  run.add(4, {.name = "job", .min_runtime = 1h});
  run.run(48h);
  CHECK(run.notices() <= 2 * 48);
  for (const char* name : {"job0", "job1", "job2", "job3"}) {
    duration total{};
    for (const sim::row& turn : run.runs(name)) total += turn.end - turn.start;
    CHECK(near(to_hours(total), 36, 2));
  }
}

TEST_CASE("slices grow until they outlast a restart") {
  trial run{1, 8};
  run.load.checkpoint = 1min;
  run.load.restart = 30min;
  run.add({.name = "one", .length = 5h, .gpus = 8, .account = "a", .min_runtime = 5min});
  run.add({.name = "two", .length = 5h, .gpus = 8, .account = "b", .min_runtime = 5min});
  run.run(48h);
  CHECK(run.figures.completed == 2);
}

TEST_CASE("a job that has outlived a short minimum runtime gives its place back") {
  trial run{1, 1};
  run.add({.name = "first", .length = 1h});
  run.add({.name = "honest", .submit = 1min, .length = 3h});
  run.add({.name = "sly", .submit = 2min, .length = 3h, .min_runtime = 10min});
  run.run();
  CHECK(run.start("sly") == 1h);
  CHECK(run.start("honest") == 70min);
  CHECK(run.runs("honest").size() == 1);
}

TEST_CASE("compaction moves a run to make a block, but only past its protection") {
  trial run{2, 2};
  run.load.checkpoint = 60s;
  run.setup.options.budgets = {{"good", 1000}, {"greedy", 0}};
  run.add({.name = "left", .account = "good"});
  run.add({.name = "filler", .length = 10min, .account = "good"});
  run.add({.name = "right", .account = "good"});
  run.add({.name = "wide", .submit = 20min, .gpus = 2, .account = "greedy"});
  run.run(2h);
  CHECK(run.start("wide") == 1h + 60s);
  CHECK(run.notices() == 1);
  CHECK(run.held("good", 1h + 60s) == 2);
  CHECK(run.figures.fragmentation > 0.1);
}

TEST_CASE("compaction moves nobody who has no place to go") {
  trial run{cluster{{{.gpus = 2, .model = "H100"}, {.gpus = 1, .model = "B200"}}}};
  run.setup.options.budgets = {{"good", 1000}, {"greedy", 0}};
  run.add({.name = "picky", .account = "good", .model = "H100"});
  run.add({.name = "wide", .submit = 1min, .gpus = 2, .account = "greedy"});
  run.run(24h);
  CHECK(run.notices() == 0);
}

TEST_CASE("a job borrows reserved GPUs, and is funded in place when the reservation goes") {
  trial run{2, 2};
  run.setup.options.time_slice.lend_idle = true;
  run.add({.name = "other node", .length = 2h, .gpus = 2, .account = "a", .min_runtime = 8h});
  run.add({.name = "holder", .submit = 1s, .account = "a", .min_runtime = 4h});
  run.add({.name = "wide", .submit = 1min, .gpus = 2, .account = "b"});
  run.add({.name = "borrower", .submit = 2min, .account = "a", .min_runtime = 8h});
  run.add({.name = "fragile", .submit = 90s, .account = "a", .resumable = false});
  run.run(3h);
  CHECK(run.start("borrower") == 2min);
  CHECK(run.why("borrower", 1h).state == job_state::borrowing);
  CHECK(run.start("wide") == 2h);
  CHECK(run.start("fragile") >= 2h);

  run.load.jobs.pop_back();
  run.run(3h);
  CHECK(run.runs("borrower").at(0).funded == 2h);
}

TEST_CASE("an account that has had more than it was owed borrows, so that short jobs find room") {
  trial run{2, 8};
  run.load.checkpoint = 60s;
  run.setup.options.budgets = {{"hungry", 1}, {"calm", 1}};
  run.setup.options.time_slice.lend_idle = true;
  run.add(200, {.name = "sweep", .length = 7h, .account = "hungry", .min_runtime = 8h});
  run.add(
      {.name = "debug", .submit = 30h, .length = 5min, .account = "calm", .min_runtime = 15min});
  run.run(40h);
  CHECK(run.start("debug") == 30h + 60s);
  CHECK(run.figures.funded_share > 0.85);
  CHECK(run.figures.occupancy > 0.999);
}

TEST_CASE("unfunded work is placed last and never charged") {
  trial run{1, 1};
  run.add({.name = "unfunded", .length = 5h, .account = "a", .min_runtime = 0h, .priority = 9});
  run.add({.name = "funded", .length = 3h, .account = "b"});
  run.run();
  CHECK(run.start("unfunded") == 3h);
  CHECK(near(run.why("unfunded", 7h).standings.at(0).used_gpu_hours, 0));
}

TEST_CASE("a drained node takes no work, and empties as protections end") {
  trial run{2, 2};
  run.add({.name = "funded", .min_runtime = 4h});
  run.add({.name = "unfunded", .min_runtime = 0h});
  run.add({.name = "wide", .submit = 5h, .gpus = 2, .nodes = 2});
  run.load.events = {{1h, 0, sim::node_action::drain}, {10h, 0, sim::node_action::restore}};
  run.run(12h);
  CHECK(run.notice("unfunded") == 1h);
  CHECK(run.notice("funded") == 4h);
  CHECK(run.gpus("funded", 1) == "3");
  CHECK(run.why("wide", 6h).why == cause::drain);
  CHECK(run.start("wide") == 10h);
}

TEST_CASE("a failure loses a run's work, and a broken reservation is made again") {
  trial run{2, 2};
  run.add({.name = "lost", .length = 3h, .gpus = 2, .account = "a", .min_runtime = 2h});
  run.add({.name = "safe", .gpus = 2, .account = "a", .min_runtime = 4h});
  run.add({.name = "waiter", .submit = 1min, .length = 1h, .gpus = 2, .account = "b"});
  run.load.events = {{1h, 0, sim::node_action::fail}};
  run.run(30h);
  CHECK(run.runs("lost").at(0).outcome == sim::ending::lost);
  CHECK(run.why("waiter", 30min).latest_start == 2h + 5min);
  CHECK(run.why("waiter", 1h).latest_start == 4h + 5min);
  CHECK(run.start("waiter") == 4h);
  CHECK(run.runs("lost").at(1).end - run.runs("lost").at(1).start == 3h);
}

TEST_CASE("a reservation out of turn must earn the whole of a lengthened slice") {
  trial run{2, 8};
  run.setup.options.budgets = {{"small", 1}, {"large", 9}};
  run.add({.name = "wide", .gpus = 16, .account = "small", .min_runtime = 1h});
  run.add(32, {.name = "narrow", .length = 5000h, .account = "large", .min_runtime = 1h});
  run.run(90 * 24h);
  CHECK(run.account("small").funded_gpu_hours < 0.2 * run.account("large").funded_gpu_hours);
}

}  // namespace
}  // namespace allot::test
