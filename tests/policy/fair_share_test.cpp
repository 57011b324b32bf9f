#include "support/trial.hpp"

namespace allot::test {
namespace {

double part_of(const trial& run, const std::string& account) {
  double total = 0;
  for (const sim::account_figures& next : run.figures.accounts) {
    total += next.funded_gpu_hours + next.unfunded_gpu_hours;
  }
  return (run.account(account).funded_gpu_hours + run.account(account).unfunded_gpu_hours) / total;
}

TEST_CASE("burst on stale usage: ranks move after every grant") {
  trial run{1, 4};
  run.add(4, {.name = "a", .account = "a"});
  run.add(4, {.name = "b", .account = "b"});
  run.run(30min);
  CHECK(run.held("a", 0s) == 2);
  CHECK(run.held("b", 0s) == 2);
}

TEST_CASE("ping-pong: time splits evenly, and no run is replaced by its twin") {
  trial run{1, 3};
  run.load.checkpoint = GENERATE(0s, 60s);
  run.add(5, {.name = "a", .account = "a"});
  run.add(5, {.name = "b", .account = "b"});
  run.run(7 * 24h);
  CHECK(near(part_of(run, "a"), 0.5, 0.01));
  CHECK(run.notices() > 10);
  for (const sim::row& victim : run.done.runs) {
    for (const sim::row& next : run.done.runs) {
      if (next.start != victim.end || run.done.gpus(next) != run.done.gpus(victim)) continue;
      CHECK(run.load.jobs[next.owner].request.account !=
            run.load.jobs[victim.owner].request.account);
    }
  }
}

TEST_CASE("shares hold within a minute when minimum runtimes are seconds") {
  trial run{1, 8};
  run.setup.options.budgets = {{"a", 75_percent}, {"b", 25_percent}};
  run.setup.options.time_slice = {.default_min_runtime = 2s, .max_min_runtime = 4s, .grace = 1s};
  run.add(1, {.name = "a", .gpus = 8, .account = "a"});
  run.add(1, {.name = "b", .gpus = 8, .account = "b"});
  run.run(1min);
  CHECK(near(part_of(run, "a"), 0.75, 0.05));
}

TEST_CASE("reclaim across levels: two notices, then the other branch starts") {
  trial run{1, 4};
  run.load.checkpoint = 60s;
  run.setup.options.time_slice.lend_idle = GENERATE(false, true);
  run.add(4, {.name = "a", .account = "x/a"});
  run.add({.name = "b", .submit = 2h, .gpus = 2, .account = "y/b"});
  run.run(150min);
  CHECK(run.notices() == 2);
  CHECK(run.start("b") == 2h + 60s);
}

TEST_CASE("zero share: it ranks last, and runs when the GPU is idle") {
  trial run{1, 1};
  run.setup.options.budgets =
      GENERATE(budgets{{"none", 0}, {"some", 1}}, budgets{{"some", 1}, {"none", 0}});
  run.add({.name = "none", .length = 2h, .account = "none"});
  run.add({.name = "some", .length = 30h, .account = "some"});
  run.run();
  CHECK(run.start("some") == 0s);
  CHECK(run.start("none") == 30h);
}

TEST_CASE("priority inflation: the split does not move") {
  trial run{1, 4};
  run.add(40, {.name = "a", .length = 20h, .account = "a", .priority = 100});
  run.add(40, {.name = "b", .length = 20h, .account = "b"});
  run.run(7 * 24h);
  CHECK(near(part_of(run, "a"), 0.5, 0.01));
}

TEST_CASE("splitting: many small jobs get no more than a few large ones") {
  trial run{2, 8};
  run.setup.options.time_slice.lend_idle = GENERATE(false, true);
  run.add(100, {.name = "small", .account = "small"});
  run.add(5, {.name = "large", .gpus = 8, .account = "large"});
  run.run(7 * 24h);
  CHECK(near(part_of(run, "small"), 0.5, 0.02));
}

TEST_CASE("unequal shares hold even when the larger has nothing waiting") {
  trial run{1, 1};
  run.setup.options.budgets = {{"large", 90_percent}, {"small", 10_percent}};
  const duration longest = run.setup.options.time_slice.max_min_runtime = GENERATE(1h, 8h);
  run.add({.name = "large", .account = "large"});
  run.add({.name = "small", .account = "small"});
  run.run(7 * 24h);
  // Slices grow to the maximum, and a share can be out by one of them.
  CHECK(near(part_of(run, "large"), 0.9, to_hours(longest) / (7 * 24)));
}

TEST_CASE("time that nobody claims is split by share among those who can use it") {
  trial run{4, 8};
  run.setup.options.time_slice.lend_idle = GENERATE(false, true);
  run.setup.options.budgets = {{"absent", 60_percent}, {"a", 30_percent}, {"b", 10_percent}};
  const duration length = GENERATE(50min, 5h, 1000h);
  CAPTURE(run.setup.options.time_slice.lend_idle, length.count());
  const int jobs = length < 1h ? 3000 : 500;
  run.add(jobs, {.name = "a", .length = length, .account = "a"});
  run.add(jobs, {.name = "b", .length = length, .account = "b"});
  run.run(72h);
  CHECK(run.figures.occupancy > 0.99);
  CHECK(near(part_of(run, "a"), 0.75, 0.04));
}

TEST_CASE("inside an account: priority, then short jobs, then the longest wait") {
  trial run{1, 1};
  run.add({.name = "holder", .length = 3h, .min_runtime = 4h});
  run.add({.name = "old", .submit = 1min, .length = 10min});
  run.add({.name = "new", .submit = 2min, .length = 10min});
  run.add({.name = "short", .submit = 3min, .length = 10min, .min_runtime = 15min});
  run.add({.name = "urgent", .submit = 3min, .length = 10min, .priority = 2});
  run.run();
  CHECK(run.start("urgent") == 3h);
  CHECK(run.start("short") == 3h + 10min);
  CHECK(run.start("old") == 3h + 20min);
  CHECK(run.start("new") == 3h + 30min);
}

TEST_CASE("a stream of short jobs cannot starve a long one") {
  const int gpus = GENERATE(1, 4);
  trial run{1, gpus};
  run.add(600 * gpus, {.name = "short", .length = 10min, .min_runtime = 15min},
          duration{5min} / gpus);
  run.add({.name = "long", .submit = 1h, .length = 30min, .gpus = gpus});
  run.run();
  CHECK(run.start("long") > 2h);
  CHECK(run.start("long") < 3h);
}

TEST_CASE("use is forgotten once it leaves the window") {
  trial run{1, 1};
  run.setup.options.ledger.window = GENERATE(24h, 7 * 24h);
  run.add({.name = "long ago", .length = 20h, .account = "a"});
  run.add({.name = "lately", .submit = 60h, .length = 2h, .account = "b"});
  run.add({.name = "a", .submit = 70h, .length = 10min, .account = "a"});
  run.add({.name = "b", .submit = 70h, .length = 10min, .account = "b"});
  run.run();
  CHECK(run.start(run.setup.options.ledger.window == 24h ? "a" : "b") == 70h);
}

}  // namespace
}  // namespace allot::test
