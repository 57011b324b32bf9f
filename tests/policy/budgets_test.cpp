#include "support/trial.hpp"

namespace allot::test {
namespace {

TEST_CASE("an unknown account is refused with the nearest name, and so is a parent") {
  trial run{1, 4};
  run.setup.options.budgets = {{"language/pretrain", 1}, {"vision", 1}};
  run.add({.name = "typo", .account = "language/pertrain"});
  run.add({.name = "parent", .account = "language"});
  run.run(1h);
  CHECK(mentions(run.rejection("typo"), "did you mean \"language/pretrain\"?"));
  CHECK(mentions(run.rejection("parent"), "names a leaf"));
}

TEST_CASE("a star gives each user a leaf of the parent's share") {
  trial run{1, 8};
  run.setup.options.budgets = {{"vision/*", 1}, {"language", 1}};
  run.add(8, {.name = "ann", .account = "vision", .user = "ann"});
  run.add(8, {.name = "bo", .account = "vision", .user = "bo"});
  run.add(8, {.name = "language", .account = "language"});
  run.add({.name = "nobody", .account = "vision"});
  run.add({.name = "impostor", .account = "vision/ann", .user = "bo"});
  run.run(30min);
  CHECK(run.held("vision", 0s) == 4);
  CHECK((run.start("ann1") == 0s && run.start("bo1") == 0s && run.start("ann2") == never));
  CHECK(mentions(run.rejection("nobody"), "needs a user"));
  CHECK(mentions(run.rejection("impostor"), "no account"));
}

TEST_CASE("cap overshoot: a job that could never fit under a cap is refused, naming it") {
  trial run{1, 4};
  run.setup.options.budgets = {{"team", 1, 1.0}, {"team/a", 1}};
  run.add({.name = "job", .gpus = 2, .account = "team/a", .min_runtime = 1h});
  run.run(1h);
  CHECK(mentions(run.rejection("job"), "the cap of \"team\" is 1"));
}

TEST_CASE("promises count against a cap, at any level") {
  trial run{1, 8};
  run.setup.options.budgets = {{"team", 1, 3.0}, {"team/a", 1}, {"team/b", 1}};
  run.add(4, {.name = "a", .account = "team/a"});
  run.add(4, {.name = "b", .account = "team/b"});
  run.add({.name = "unfunded", .account = "team/b", .min_runtime = 0h});
  run.run(3h);
  CHECK(run.held("team/a", 0s) + run.held("team/b", 0s) == 4);
  CHECK(near(run.account("team/a").funded_gpu_hours + run.account("team/b").funded_gpu_hours, 3));
  CHECK(run.notice("unfunded") == never);
}

TEST_CASE("at a cap a run gets notice, and goes on when it was told that it would") {
  trial run{1, 1};
  run.setup.options.ledger.window = 24h;
  run.setup.options.time_slice.lend_idle = GENERATE(false, true);
  run.setup.options.budgets = {{"a", 1, 4.0}};
  run.add({.name = "job", .length = 6h, .account = "a"});
  run.run();
  CHECK(run.notice("job") == 4h);
  const instant resumes = run.runs("job").at(1).start;
  CHECK(resumes >= 25h);
  CHECK(resumes <= 25h + 10min);

  const explanation told = run.why("job", 10h);
  CHECK(told.why == cause::cap);
  CHECK(told.refused.value().retry_at == resumes);
  CHECK(told.expected_start == resumes);
  CHECK(mentions(told.summary, "the limit is 4"));
}

TEST_CASE("a later grant brings an unprotected run's notice forward") {
  trial run{4, 8};
  run.setup.options.budgets = {{"a", 1, 100.0}};
  run.add({.name = "early", .gpus = 16, .account = "a", .min_runtime = 1h});
  run.add({.name = "later", .submit = 1h, .gpus = 8, .account = "a", .min_runtime = 8h});
  run.run(12h);
  CHECK(run.notice("early") == 2h + 15min);
  CHECK(near(run.account("a").funded_gpu_hours, 100));
}

TEST_CASE("compaction promises no more than a cap allows, to the newcomer and the moved together") {
  trial run{2, 2};
  run.setup.options.budgets = {{"a", 1, 12.0}};
  run.add({.name = "left", .account = "a", .min_runtime = 2h});
  run.add({.name = "filler", .length = 10min, .account = "a", .min_runtime = 2h});
  run.add({.name = "right", .account = "a", .min_runtime = 2h});
  run.add({.name = "wide", .submit = 3h, .gpus = 2, .account = "a", .min_runtime = 150min});
  run.run(12h);
  CHECK(run.account("a").funded_gpu_hours <= 12.001);
}

TEST_CASE("a cap keeps room for the job that is first in line") {
  trial run{2, 8};
  run.setup.options.ledger.window = 24h;
  run.setup.options.budgets = {{"a", 1, 20.0}};
  run.add(200, {.name = "small", .length = 1h, .account = "a"}, 1h);
  run.add(
      {.name = "large", .submit = 30h, .length = 1h, .gpus = 16, .account = "a", .priority = 2});
  run.run(100h);
  CHECK(run.start("large") <= 55h);
  CHECK(mentions(run.why("small31", 40h).summary, "room kept for an earlier job"));
}

TEST_CASE("a job is refused if each block that could hold it is too dear for its cap") {
  trial run{cluster{{{.gpus = 8, .cost = 0.5}, {.gpus = 8, .cost = 3}}}};
  run.setup.options.budgets = {{"a", 1, 20.0}};
  run.add({.name = "wide", .gpus = 16, .account = "a"});
  run.add({.name = "narrow", .gpus = 8, .account = "a"});
  run.run(1h);
  CHECK(mentions(run.rejection("wide"), "the cap of \"a\" is 20"));
  CHECK(run.start("narrow") == 0s);
}

TEST_CASE("a dear node is charged at its cost, and left alone if that would break a cap") {
  trial run{cluster{{{.gpus = 1, .model = "B300", .cost = 3}, {.gpus = 1, .model = "H100"}}}};
  run.setup.options.budgets = {{"capped", 1, 2.0}, {"free", 1}};
  run.add({.name = "capped", .length = 1h, .account = "capped", .model = "B300|H100"});
  run.add({.name = "free", .length = 5h, .account = "free", .model = "B300"});
  run.run();
  CHECK(run.gpus("capped") == "1");
  CHECK(near(run.why("free", 2h).standings.at(0).used_gpu_hours, 6));
}

TEST_CASE("a cap keeps no room for a job that the healthy nodes cannot hold") {
  trial run{2, 8};
  run.setup.options.budgets = {{"a", 1, 17.0}};
  run.load.events = {{0h, 1, sim::node_action::drain}};
  run.add({.name = "large", .submit = 1h, .length = 1h, .gpus = 16, .account = "a"});
  run.add({.name = "small", .submit = 2h, .length = 1h, .gpus = 2, .account = "a"});
  run.run(5h);
  CHECK(run.start("small") == 2h);
}

TEST_CASE("a lesser run that can save does not use the room that a cap keeps") {
  trial run{2, 8};
  run.setup.options.ledger.window = 24h;
  run.setup.options.budgets = {{"a", 1, 30.0}};
  run.add({.name = "endless", .account = "a"});
  run.add(
      {.name = "large", .submit = 30h, .length = 1h, .gpus = 15, .account = "a", .priority = 2});
  run.run(100h);
  CHECK(run.start("large") < 40h);
}

}  // namespace
}  // namespace allot::test
