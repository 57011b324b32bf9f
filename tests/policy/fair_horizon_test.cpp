#include <algorithm>
#include <allot/presets/fair_horizon.hpp>

#include "support/random_trial.hpp"

namespace allot::test {
namespace {

TEST_CASE("fair-horizon gives backlogged accounts their shares, whatever their priorities") {
  trial run{1, 8};
  run.setup.options.budgets = {{"a", 3}, {"b/x", 1}, {"b/y", 1}};
  run.setup.planner.effort = 50;
  run.setup.planner.patience = GENERATE(1h, 48h);
  run.add(100, {.name = "a", .length = 2h, .account = "a", .estimate = 2h});
  run.add(50, {.name = "x", .length = 1h, .account = "b/x", .priority = 1000, .estimate = 1h});
  run.add(50, {.name = "y", .length = 1h, .account = "b/y", .estimate = 1h});
  run.run(24h, "fair-horizon");
  CHECK(near(run.figures.occupancy, 1));
  CHECK(std::abs(run.account("a").funded_gpu_hours - 144) <= 8);
  CHECK(std::abs(run.account("b/x").funded_gpu_hours - 24) <= 4);
  CHECK(std::abs(run.account("b/y").funded_gpu_hours - 24) <= 4);
}

TEST_CASE("under fair-horizon, scaling one account's priorities changes nothing") {
  for (std::uint64_t seed = 0; seed < seeds(8); ++seed) {
    CAPTURE(seed);
    trial run = random_trial(seed);
    run.run("fair-horizon");
    const sim::schedule before = run.done;
    const std::string boaster = run.load.jobs.front().request.account;
    for (runtime::task& job : run.load.jobs)
      job.request.priority *= job.request.account == boaster ? 1024 : 1;
    run.run("fair-horizon");
    CHECK(std::ranges::equal(before.runs, run.done.runs, {}, &sim::row::start, &sim::row::start));
    CHECK(before.slices == run.done.slices);
  }
}

TEST_CASE("under fair-horizon, priority counts inside an account") {
  trial run{1, 4};
  run.add({.name = "low", .length = 1h, .gpus = 4, .account = "a", .estimate = 1h});
  run.add({.name = "other", .length = 1h, .gpus = 4, .account = "b", .estimate = 1h});
  run.add({.name = "high", .length = 1h, .gpus = 4, .account = "a", .priority = 2, .estimate = 1h});
  run.run("fair-horizon");
  CHECK(run.start("high") <= 1h);
  CHECK(run.start("other") <= 1h);
  CHECK(run.start("low") == 2h);
}

TEST_CASE("under fair-horizon, an overdue wide job keeps its block beside two busy accounts") {
  trial run{2, 8};
  run.setup.planner.effort = 20;
  run.setup.planner.patience = 6h;
  for (int number = 0; number < 400; ++number) {
    const duration length = 1h + 1min * (number * 137 % 420);
    run.add({.name = "small" + std::to_string(number),
             .submit = 400s * number,
             .length = length,
             .account = number % 2 == 0 ? "a" : "b",
             .estimate = length});
  }
  run.add({.name = "wide",
           .submit = 5h,
           .length = 2h,
           .gpus = 16,
           .account = "a",
           .priority = 100,
           .estimate = 2h});
  run.run(40h, "fair-horizon");
  CHECK(run.start("wide") <= 30h);
}

TEST_CASE("under fair-horizon, a job that services keep out holds no room under its cap") {
  trial run{2, 8};
  run.setup.options.budgets = {{"a", 1, 100}};
  run.serve({.name = "chat", .forecast = forecast::exact, .curve = {{{0h, 2}}}});
  run.add({.name = "wide", .length = 6h, .gpus = 16, .account = "a", .estimate = 6h});
  run.add(
      {.name = "small", .submit = 1min, .length = 2h, .gpus = 4, .account = "a", .estimate = 2h});
  run.run(4h, "fair-horizon");
  CHECK(run.start("small") == 1min);
}

TEST_CASE("for one account, fair-horizon finds the value that horizon does") {
  trial run{2, 4};
  run.setup.planner.effort = 300;
  detail::random dice{7};
  for (int job = 0; job < 14; ++job) {
    const duration length = 1h * (1 + dice.below(5));
    run.add({.name = std::to_string(job),
             .length = length,
             .gpus = 1 + dice.below(4),
             .priority = 1.0 + dice.below(8),
             .estimate = length});
  }
  run.run("horizon");
  const double alone = run.figures.value;
  run.run("fair-horizon");
  CHECK(near(run.figures.value, alone));
}

TEST_CASE("a stream of short jobs does not keep a wide job from its turn") {
  trial run{3, 2};
  run.add({.name = "first", .length = 50min, .account = "a", .estimate = 50min});
  run.add(100, {.name = "short", .length = 10min, .account = "a", .estimate = 10min}, 3min);
  run.add({.name = "wide", .submit = 5min, .length = 1h, .gpus = 6, .account = "b"});
  run.run("fair-horizon");
  CHECK(run.start("wide") == 50min);
  CHECK(run.start("short10") == 30min);
}

TEST_CASE("under fair-horizon a start needs room under the caps for its limit or estimate") {
  trial run{1, 8};
  run.setup.options.budgets = {{"lab", 1, 20}, {"lab/a", 1}, {"lab/b", 1}, {"open", 1}};
  entry job{.name = "a", .length = 9h, .account = "lab/a", .resumable = GENERATE(true, false)};
  const bool by_limit = GENERATE(true, false);
  (by_limit ? job.time_limit : job.estimate) = 9h;
  if (by_limit && GENERATE(true, false)) job.estimate = 1h;
  run.add(4, job);
  job.name = "later";
  job.submit = 5h;
  job.account = "lab/b";
  run.add(job);
  job.name = "vast";
  job.gpus = 3;
  run.add(job);
  run.add({.name = "free", .length = 1h, .gpus = 6, .account = "open", .estimate = 1h});
  run.run(100h, "fair-horizon");
  CHECK(near(run.account("lab/a").funded_gpu_hours, 18));
  CHECK(run.start("later") == never);
  CHECK(run.start("free") == 0h);
  CHECK(mentions(run.rejection("vast"), by_limit ? "time_limit needs 27" : "estimate needs 27"));
  CHECK(run.why("later", 6h, "fair-horizon").why == cause::cap);
}

TEST_CASE("under fair-horizon a cap counts a run once, and gives back what it did not use") {
  trial run{1, 8};
  run.setup.options.budgets = {{"a", 1, 20}};
  run.add({.name = "long", .length = 10h, .account = "a", .resumable = false, .time_limit = 10h});
  run.add({.name = "brief", .submit = 7h, .length = 1h, .account = "a", .time_limit = 10h});
  run.add({.name = "next", .submit = 450min, .length = 9h, .account = "a", .time_limit = 9h});
  run.run("fair-horizon");
  CHECK(run.start("brief") == 7h);
  CHECK(run.start("next") == 8h);
}

TEST_CASE("under fair-horizon a funded job displaces unfunded runs, and only those that it must") {
  trial run{1, 8};
  run.load.checkpoint = 1min;
  run.add(3, {.name = "spare", .length = 5h, .gpus = 2, .min_runtime = 0h, .priority = 100});
  const std::string account = GENERATE("default", "other");
  run.add({.name = "fits", .submit = 1h, .length = 9h, .gpus = 2, .estimate = 9h});
  run.add({.name = "one", .submit = 2h, .length = 9h, .gpus = 2, .estimate = 9h});
  run.add({.name = "two", .submit = 2h, .length = 9h, .gpus = 2, .account = account});
  run.run("fair-horizon");
  CHECK(run.start("fits") == 1h);
  CHECK(run.start("one") == 121min);
  CHECK(run.start("two") == 121min);
  CHECK(run.notices() == 2);
  CHECK(run.figures.completed == 6);
  run.run("horizon");
  CHECK(run.notices() == 0);
}

TEST_CASE("under fair-horizon unfunded jobs go last, and hand-overs count under the caps") {
  trial run{1, 8};
  run.load.checkpoint = 1min;
  run.setup.options.budgets = {{"a", 1, 10}, {"b", 1}};
  run.add({.name = "spare", .gpus = 8, .account = "b", .min_runtime = 0h, .priority = 100});
  run.add({.name = "paid", .length = 1h, .account = "b", .estimate = 1h});
  run.add(8, {.name = "capped", .submit = 2h, .length = 5h, .account = "a", .estimate = 5h});
  run.run(24h, "fair-horizon");
  CHECK(run.start("spare") == 1h);
  CHECK(run.held("a", 3h) == 2);
  CHECK(near(run.account("b").funded_gpu_hours, 1));
}

TEST_CASE("under fair-horizon an unfunded run yields its CPUs, and its place in a booking") {
  trial run{cluster{{{.gpus = 8, .cpus = 10}}}};
  if (GENERATE(false, true))
    run.load.bookings = {{.at = 0h, .length = 9h, .nodes = {0}, .account = "default"}};
  run.add({.name = "hog", .length = 5h, .min_runtime = 0h, .cpus = 9});
  run.add({.name = "modest", .length = 5h, .min_runtime = 0h});
  run.add({.name = "paid", .submit = 1h, .length = 1h, .gpus = 2, .cpus = 8});
  run.run("fair-horizon");
  CHECK(run.notice("hog") == 1h);
  CHECK(run.notice("modest") == never);
  CHECK(run.start("paid") == 1h + run.load.checkpoint);
}

TEST_CASE("under fair-horizon unfunded runs leave in time for a service's forecast") {
  trial run{1, 4};
  run.load.checkpoint = default_grace;
  run.serve({.name = "chat", .forecast = forecast::exact, .curve = {{{0h, 1}, {200min, 3}}}});
  run.add(3, {.name = "spare", .min_runtime = 0h});
  run.run(5h, "fair-horizon");
  CHECK(run.notices() == 2);
  CHECK(near(run.figures.unmet_gpu_hours, 0));
}

/// Each user may have one run.
struct one_run_each {
  using roles = allot::roles<role::gate>;

  [[nodiscard]] static std::optional<refusal> refuse(const facts& view, const job_record& job) {
    bool busy = false;
    view.each_run([&](const run_record& run) { busy |= view[run.job].user == job.user; });
    return busy ? std::optional{refusal{.rule = "one run each"}} : std::nullopt;
  }
};

TEST_CASE("a start that a gate refuses is planned around at once") {
  auto scheduler = make_scheduler(cluster::uniform(1, 4), horizon<>{}, one_run_each{});
  // The second job is planned either for now, or for when the first has ended.
  const int second = GENERATE(2, 4);
  REQUIRE(scheduler.submit(0h, {.id = 1, .user = "u", .gpus = 2, .priority = 90, .estimate = 1h}));
  REQUIRE(
      scheduler.submit(0h, {.id = 2, .user = "u", .gpus = second, .priority = 9, .estimate = 1h}));
  REQUIRE(scheduler.submit(0h, {.id = 3, .user = "v", .gpus = 2, .estimate = 5h}));
  const auto decisions = scheduler.decide(0h);
  REQUIRE(decisions.size() == 2);
  CHECK((decisions[0].run.job == 1 && decisions[1].run.job == 3));
}

TEST_CASE("a user's own horizon with budgets keeps shares and caps, and displaces unfunded runs") {
  auto scheduler = make_scheduler(cluster::uniform(1, 8), horizon<>{},
                                  budgets{{"a", 3}, {"b", 1}, {"c", 1, 4}}, fair_share{});
  REQUIRE(scheduler.submit(0h, {.id = 99, .account = "b", .gpus = 8, .min_runtime = 0h}));
  REQUIRE(scheduler.decide(0h).size() == 1);
  REQUIRE(scheduler.submit(1h, {.id = 98, .account = "c", .estimate = 4h}));
  CHECK(scheduler.decide(1h)[0].why == cause::unfunded);
  REQUIRE(scheduler.released(1h, {99, 1}, outcome::completed));
  for (job_id id = 0; id < 30; ++id) {
    const std::string account(1, "abc"[id / 10]);
    REQUIRE(scheduler.submit(1h, {.id = id, .account = account, .priority = id < 10 ? 1.0 : 50.0}));
  }
  std::array<int, 10> started{};
  for (const decision& next : scheduler.decide(1h)) ++started.at(next.run.job / 10);
  CHECK(started == std::array{5, 2, 0, 0, 0, 0, 0, 0, 0, 1});
  // The plan goes on with all that the cap lets through.
  CHECK(scheduler.view().state<horizon<>>().plan.size() == 20);
}

}  // namespace
}  // namespace allot::test
