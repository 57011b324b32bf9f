#include "support/trial.hpp"

namespace allot::test {
namespace {

trial blocked_queue() {
  trial run{1, 4};
  run.add({.name = "running", .length = 4h, .gpus = 2, .estimate = 4h});
  run.add({.name = "wide", .submit = 1min, .length = 1h, .gpus = 4});
  run.add({.name = "long", .submit = 2min, .length = 5h, .estimate = 5h});
  run.add({.name = "brief", .submit = 3min, .length = 30min, .min_runtime = 1h});
  return run;
}

TEST_CASE("fifo lets nobody overtake") {
  trial run = blocked_queue();
  run.run("fifo");
  CHECK(run.start("wide") == 4h);
  CHECK(run.start("brief") == 5h);
  CHECK(run.why("brief", 1h, "fifo").why == cause::queue_order);
}

TEST_CASE("backfill lets only those overtake who should end in time") {
  trial run = blocked_queue();
  run.run("backfill");
  CHECK(run.start("brief") == 3min);
  CHECK(run.start("wide") == 4h);
  CHECK(run.start("long") == 5h);
  CHECK_FALSE(run.why("wide", 1h, "backfill").latest_start);
}

TEST_CASE("fair-tree goes by shares, backfills on time limits, and interrupts nobody") {
  trial run{1, 2};
  run.add({.name = "first", .length = 20h, .account = "a", .time_limit = 20h});
  run.add({.name = "more", .submit = 1min, .length = 1h, .gpus = 2, .account = "a"});
  run.add({.name = "other", .submit = 2min, .length = 1h, .gpus = 2, .account = "b"});
  run.add({.name = "long", .submit = 3min, .length = 1h, .account = "a", .time_limit = 30h});
  run.add({.name = "brief", .submit = 4min, .length = 1h, .account = "a", .time_limit = 2h});
  run.run("fair-tree");
  CHECK(run.start("brief") == 4min);
  CHECK(run.start("other") == 20h);
  CHECK(run.start("more") == 21h);
  CHECK(run.start("long") == 22h);
  CHECK(run.notices() == 0);
}

TEST_CASE("priority orders across accounts, and interrupts only unfunded jobs") {
  trial run{1, 2};
  run.add({.name = "funded", .length = 20h, .account = "a"});
  run.add({.name = "unfunded", .length = 20h, .account = "a", .min_runtime = 0h});
  run.add({.name = "high", .submit = 2h, .length = 3h, .account = "b", .priority = 5});
  run.add({.name = "middle", .submit = 3h, .length = 1h, .account = "c", .priority = 3});
  run.add({.name = "top", .submit = 4h, .length = 1h, .account = "d", .priority = 9});
  run.run("priority");
  CHECK(run.start("high") == 2h);
  CHECK(run.start("top") == 5h);
  CHECK(run.start("middle") == 6h);
  CHECK(run.notice("funded") == never);
}

TEST_CASE("double booking: of two jobs for one node, one starts") {
  trial run{1, 4};
  run.add(2, {.name = "job", .gpus = 4});
  run.run(30min, GENERATE("fair-share", "horizon", "fair-horizon", "fifo", "backfill", "priority"));
  CHECK(run.done.runs.size() == 1);
}

}  // namespace
}  // namespace allot::test
