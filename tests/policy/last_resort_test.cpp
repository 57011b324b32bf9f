#include "support/trial.hpp"

namespace allot::test {
namespace {

TEST_CASE("a run that can save goes before one that would be killed") {
  trial run{2, 8};
  run.add({.name = "rigid", .length = 24h, .gpus = 8, .account = "a", .resumable = false});
  run.add({.name = "saves", .length = 24h, .gpus = 8, .account = "b"});
  run.add({.name = "new", .submit = 23h, .length = 10min, .gpus = 8, .account = "c"});
  run.run();
  CHECK(run.notice("saves") == 23h);
  CHECK(run.figures.killed == 0);
}

TEST_CASE("a job waits up to max_min_runtime for a block that needs no kill, and no longer") {
  const duration limit = GENERATE(17h, 19h);
  trial run{2, 8};
  run.add({.name = "rigid", .gpus = 8, .account = "a", .resumable = false});
  run.add({.name = "limited",
           .length = limit,
           .gpus = 8,
           .account = "a",
           .resumable = false,
           .time_limit = limit});
  run.add({.name = "new", .submit = 10h, .length = 1h, .gpus = 8, .account = "b"});
  run.run(24h);
  CHECK(run.start("new") == (limit == 17h ? 17h : 10h));
  CHECK(run.figures.killed == (limit == 17h ? 0 : 1));
}

TEST_CASE("the kill that loses the least work goes first") {
  trial run{2, 2};
  run.add({.name = "old", .gpus = 2, .account = "a", .resumable = false});
  run.add({.name = "young", .submit = 5h, .gpus = 2, .account = "a", .resumable = false});
  run.add({.name = "new", .submit = 20h, .length = 1h, .gpus = 2, .account = "b"});
  run.run(24h);
  CHECK(run.notice("young") == 20h);
  CHECK(run.notice("old") == never);
  CHECK(near(run.account("a").lost_gpu_hours, 30));
}

TEST_CASE("nobody's job is ended for another of their own, which waits with no latest start") {
  const std::string second = GENERATE("ann", "bo");
  trial run{1, 8};
  run.add({.name = "long", .length = 24h, .gpus = 8, .resumable = false, .user = "ann"});
  run.add({.name = "urgent", .submit = 9h, .length = 1h, .priority = 2, .user = second});
  run.run();
  CHECK(run.start("urgent") == (second == "ann" ? 24h : 9h));
  if (second == "ann") CHECK_FALSE(run.why("urgent", 10h).latest_start);
}

TEST_CASE("an unfunded job that cannot checkpoint yields at once") {
  trial run{1, 1};
  run.add({.name = "scavenger", .min_runtime = 0h, .resumable = false, .user = "ann"});
  run.add({.name = "funded", .submit = 1min, .length = 1h, .user = "ann"});
  run.run();
  CHECK(run.start("funded") == 1min);
  CHECK(run.figures.killed == 1);
}

TEST_CASE("a user whose short job overruns and cannot be moved is not believed again meanwhile") {
  trial run{1, 8};
  run.add(100, {.name = "honest", .length = 6h, .user = "ann"}, 30min);
  run.add(100,
          {.name = "sly",
           .submit = 1s,
           .length = 6h,
           .min_runtime = 10min,
           .resumable = false,
           .user = "bo"},
          30min);
  run.run(72h);
  CHECK(run.start("honest35") != never);
  CHECK(run.start("sly55") == never);
  CHECK(run.figures.killed == 0);
}

TEST_CASE("a grant does not fill a cap at which a running job would be killed") {
  trial run{2, 8};
  run.setup.options.budgets = {{"a", 1, 100.0}};
  run.add({.name = "rigid", .length = 20h, .account = "a", .resumable = false});
  run.add({.name = "next",
           .submit = 10h,
           .length = 15h,
           .gpus = 6,
           .account = "a",
           .resumable = false,
           .time_limit = 15h});
  run.run(30h);
  CHECK(run.figures.killed == 0);
  CHECK(run.figures.completed == 1);
}

TEST_CASE("a service takes free GPUs before it kills for those that it lately held") {
  trial run{2, 4};
  run.serve({.name = "chat",
             .headroom = 0,
             .max_swaps = 4,
             .curve = {{{0h, 4}, {2h, 0}, {2h + 4min, 4}}}});
  run.add({.name = "early", .length = 2h + 3min, .gpus = 4, .min_runtime = 3h});
  run.add({.name = "rigid",
           .submit = 2h,
           .length = 5h,
           .gpus = 4,
           .min_runtime = 1min,
           .resumable = false});
  run.run(4h);
  CHECK(run.figures.killed == 0);
  CHECK(run.serving(0, 3h) == 4);
}

TEST_CASE("a victim does not kill while the job that displaced it may soon end") {
  trial run{2, 8};
  run.load.checkpoint = 1min;
  run.add({.name = "rigid", .length = 24h, .gpus = 8, .account = "a", .resumable = false});
  run.add({.name = "quick", .length = 24h, .gpus = 4, .account = "b"});
  run.add({.name = "slow", .length = 24h, .gpus = 4, .account = "b"});
  const duration length = GENERATE(as<duration>{}, 10min, 100h);
  run.add({.name = "new", .submit = 20h, .length = length, .gpus = 8, .account = "c"});
  run.run();
  CHECK(run.notice("rigid") >= (length == 10min ? never : 21h));
}

}  // namespace
}  // namespace allot::test
