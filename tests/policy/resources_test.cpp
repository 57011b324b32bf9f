#include <allot/presets/fair_share.hpp>

#include "support/trial.hpp"

namespace allot::test {
namespace {

cluster with_cpus(std::initializer_list<double> cpus) {
  cluster made;
  for (const double each : cpus) made.add({.gpus = 8, .cpus = each});
  return made;
}

TEST_CASE("a job waits for CPUs or memory though GPUs are free") {
  const std::string policy = GENERATE("fair-share", "horizon", "fair-horizon", "fair-tree", "fifo",
                                      "backfill", "priority");
  const bool by_memory = GENERATE(false, true);
  CAPTURE(policy, by_memory);
  trial given{cluster{{{.cpus = 10, .memory_gib = 10}}}};
  given.add(3, {.name = "j",
                .length = 1h,
                .min_runtime = 1h,
                .cpus = by_memory ? 0 : 4.5,
                .memory_gib = by_memory ? 4.5 : 0});
  given.run(policy);
  CHECK(given.held("default", 30min) == 2);
  CHECK(given.done.end == 2h);
}

TEST_CASE("a wait for CPUs names its cause and the run that has them") {
  trial given{with_cpus({32})};
  given.add({.name = "hog", .length = 2h, .cpus = 30});
  given.add({.name = "next", .submit = 1min, .length = 1h, .cpus = 4});
  const explanation why = given.why("next", 5min, "fifo");
  CHECK(why.why == cause::resources);
  CHECK(mentions(why.summary, "lack the CPUs or the memory"));
  REQUIRE(why.in_the_way.size() == 1);
  CHECK(why.in_the_way[0].job == given.id("hog"));
}

TEST_CASE("fractions that add up to a node fit it") {
  trial given{cluster{{{.cpus = 0.7, .memory_gib = 1}}}};
  given.add(7, {.name = "j", .length = 1h, .cpus = 0.1, .memory_gib = 1.0 / 7});
  given.run();
  CHECK(given.done.end == 1h);
}

TEST_CASE("a job takes CPUs on each node in proportion to its GPUs there") {
  trial given{with_cpus({80, 80})};
  given.add({.name = "wide", .length = 1h, .gpus = 12, .cpus = 120});
  given.add({.name = "over", .length = 1h, .cpus = 41});
  given.add({.name = "fits", .length = 1h, .cpus = 40});
  given.run();
  CHECK(given.start("fits") == 0h);
  CHECK(given.start("over") == 1h);
}

TEST_CASE("a job that could never fit is refused, and so is nonsense") {
  auto scheduler = make_scheduler(with_cpus({32, 64}), presets::fair_share());
  const status refused = scheduler.submit(0s, {.gpus = 2, .cpus = 65});
  CHECK(refused.code == error_code::too_large);
  CHECK(mentions(refused.message, "65 CPUs"));
  CHECK(scheduler.submit(0s, {.gpus = 16, .cpus = 96}).code == error_code::too_large);
  for (const double wrong : {-1.0, HUGE_VAL, std::nan("")}) {
    CHECK(scheduler.submit(0s, {.cpus = wrong}).code == error_code::invalid);
    CHECK(scheduler.set_taken(0s, 0, 0, wrong).code == error_code::invalid);
    CHECK(mentions(scheduler.add_node(0s, {.memory_gib = wrong}).message, "memory_gib is above 0"));
  }
  CHECK(scheduler.submit(0s, {.gpus = 2, .cpus = 64, .memory_gib = 1e6}).ok());
}

TEST_CASE("only the runs that hold the CPUs are preempted, on whichever GPUs") {
  trial given{with_cpus({64})};
  given.load.checkpoint = 1min;
  given.add({.name = "light", .account = "a", .cpus = 2});
  given.add(2, {.name = "hog", .account = "a", .cpus = 30});
  given.add({.name = "new", .submit = 2h, .length = 1h, .account = "b", .cpus = 60});
  given.run(3h);
  CHECK(given.start("new") == 2h + 1min);
  CHECK(given.notice("hog0") == 2h);
  CHECK(given.notice("hog1") == 2h);
  CHECK(given.notice("light") == never);
}

TEST_CASE("a reservation keeps its CPUs from jobs on other GPUs, and starts by its latest start") {
  trial given{with_cpus({64})};
  given.add(2, {.name = "hog", .account = "a", .min_runtime = 4h, .cpus = 20});
  given.add({.name = "big", .submit = 1min, .length = 1h, .account = "b", .cpus = 60});
  given.add(20, {.name = "small", .submit = 1h, .account = "a", .min_runtime = 8h, .cpus = 10},
            10min);
  CHECK(given.why("big", 2min).latest_start == 4h + default_grace);
  given.run(6h);
  CHECK(given.start("big") == 4h);
}

TEST_CASE("a job that ends in time uses reserved CPUs on other GPUs, and yields if it does not") {
  const duration length = GENERATE(duration{5min}, duration{9h});
  trial given{with_cpus({16})};
  given.add({.name = "first", .length = 1h, .account = "a", .cpus = 10});
  given.add({.name = "big", .submit = 1min, .length = 1h, .account = "b", .cpus = 16});
  given.add({.name = "quick",
             .submit = 2min,
             .length = length,
             .account = "c",
             .min_runtime = 5min,
             .cpus = 4});
  given.run(3h);
  CHECK(given.start("quick") == 2min);
  CHECK(given.start("big") == 1h);
}

TEST_CASE("a reservation lets go of the GPUs of a job that borrowed its CPUs") {
  trial given{with_cpus({16})};
  given.add({.name = "first", .length = 1h, .account = "a", .cpus = 10});
  given.add({.name = "big", .submit = 1min, .length = 1h, .account = "b", .cpus = 16});
  given.add({.name = "quick",
             .submit = 2min,
             .length = 5min,
             .gpus = 7,
             .account = "c",
             .min_runtime = 5min,
             .cpus = 4});
  given.add({.name = "no CPUs", .submit = 3min, .gpus = 7, .account = "c", .min_runtime = 8h});
  given.run(3h);
  CHECK(given.start("no CPUs") == 7min);
  CHECK(given.start("big") == 1h);
}

TEST_CASE("a job goes where it strands the fewest GPUs") {
  trial given{with_cpus({32, 128})};
  given.add({.name = "heavy", .length = 1h, .cpus = 30});
  given.add(8, {.name = "light", .length = 1h, .cpus = 4});
  given.add(6, {.name = "usual", .length = 1h, .cpus = 12});
  given.run();
  CHECK(given.gpus("heavy") == "8");
  CHECK(given.held("default", 1min) == 15);
}

TEST_CASE("what other work has taken is not handed out, and breaks a claim that needs it") {
  auto scheduler = make_scheduler(with_cpus({64}), presets::fair_share());
  REQUIRE(scheduler.set_taken(0s, 0, 40, 0));
  REQUIRE(scheduler.submit(0s, {.id = 1, .gpus = 8, .min_runtime = 2h, .cpus = 32}));
  CHECK(scheduler.decide(0s).empty());
  REQUIRE(scheduler.set_taken(1min, 0, 32, 0));
  CHECK(scheduler.decide(1min).size() == 1);
  REQUIRE(scheduler.submit(2min, {.id = 2, .account = "b", .cpus = 32}));
  REQUIRE(scheduler.decide(2min).empty());
  CHECK(scheduler.explain(2).value().latest_start.has_value());
  REQUIRE(scheduler.set_taken(3min, 0, 33, 0));
  CHECK(scheduler.decide(3min).empty());
  CHECK(!scheduler.explain(2).value().latest_start.has_value());
}

TEST_CASE("a cap prices a job on the nodes that have its CPUs") {
  auto scheduler = make_scheduler(cluster{{{.cpus = 8}, {.cost = 2, .cpus = 64}}},
                                  presets::fair_share({.budgets = {{"a", 1, 1.5}}}));
  CHECK(scheduler.submit(0s, {.id = 1, .account = "a", .cpus = 8}).ok());
  CHECK(mentions(scheduler.submit(0s, {.id = 2, .account = "a", .cpus = 9}).message, "cap of"));
}

}  // namespace
}  // namespace allot::test
