#include "support/trial.hpp"

namespace allot::test {
namespace {

demand_curve daily() { return {{{0h, 2}, {8h, 6}, {18h, 2}}, 24h}; }

TEST_CASE("static peak: batch work uses the night, and no demand is unmet") {
  const std::string policy = GENERATE("fair-share", "horizon");
  trial run{1, 8};
  run.load.checkpoint = 60s;
  run.serve({.name = "chat", .forecast = forecast::exact, .curve = daily()});
  run.add(200, {.name = "job", .length = 2h, .estimate = 2h});
  run.run(48h, policy);
  CHECK(run.held("default", 28h) == 6);
  CHECK(run.held("default", 36h) == 2);
  CHECK(near(run.figures.unmet_gpu_hours, 0));
  CHECK(near(run.figures.static_idle_gpu_hours, 2 * 14 * 4));
}

TEST_CASE(
    "the baselines reserve the peak at the cluster's end, and refuse what it leaves no room for") {
  trial run{1, 8};
  run.serve({.name = "chat", .curve = daily()});
  run.add({.name = "fits", .gpus = 2});
  run.add({.name = "too wide", .gpus = 3});
  run.run(24h, GENERATE("fifo", "backfill", "priority"));
  CHECK(run.gpus("fits") == "0-1");
  CHECK(run.serving(0, 4h) == 6);
  CHECK(mentions(run.rejection("too wide"), "services always hold 6 of the 8"));
  CHECK(near(run.figures.service_idle_gpu_hours, run.figures.static_idle_gpu_hours));
}

TEST_CASE("no promise is made that a forecast would collide with") {
  trial run{1, 8};
  run.serve({.name = "chat", .forecast = forecast::exact, .curve = daily()});
  run.add({.name = "long", .submit = 1h, .gpus = 4, .min_runtime = 8h});
  run.run(24h);
  CHECK(run.start("long") == 18h);
  CHECK(run.why("long", 2h).why == cause::claimed);
  CHECK(run.why("long", 2h).in_the_way.at(0).account == "chat");
}

TEST_CASE("a surprise waits for a promise to end, and takes unprotected GPUs at once") {
  trial run{1, 4};
  run.serve({.name = "chat", .headroom = 0, .curve = {{{0h, 1}, {2h, 4}}}});
  run.add({.name = "safe", .gpus = 2, .min_runtime = 4h});
  run.add({.name = "unfunded", .min_runtime = 0h});
  run.run(6h);
  CHECK(run.notice("unfunded") == 2h);
  CHECK(run.notice("safe") == 4h);
  CHECK(near(run.figures.unmet_gpu_hours, 4));
}

TEST_CASE("replicas are whole, warm in time, and within their bounds") {
  trial run{2, 8};
  run.serve({.name = "chat",
             .min_gpus = 3,
             .max_gpus = 9,
             .gpus_per_replica = 2,
             .warmup = 10min,
             .forecast = forecast::exact,
             .curve = {{{0h, 0}, {2h, 5}, {4h, 30}, {6h, 1}}}});
  run.add(16, {.name = "job"});
  run.run(8h, "fair-share");
  CHECK(run.serving(0, 1h) == 4);
  CHECK(run.serving(0, 2h - 1s) == 4);
  CHECK(run.serving(0, 2h) == 6);
  CHECK(run.serving(0, 4h) == 8);
  CHECK(run.serving(0, 6h) == 4);
}

TEST_CASE("history learns the daily rise, and never sees the future") {
  trial run{1, 8};
  run.serve({.name = "chat", .warmup = 10min, .headroom = 0, .curve = daily()});
  run.add(8, {.name = "job", .min_runtime = 4h}, 30min);
  run.run(72h);
  CHECK(run.serving(0, 8h) == 2);
  CHECK(run.serving(0, 24h + 8h) == 6);
  CHECK(run.serving(0, 48h + 8h) == 6);
  CHECK(run.serving(0, 48h + 4h) == 2);
}

TEST_CASE("history learns the week") {
  trial run{1, 8};
  demand_curve weekly{.repeat = 7 * 24h};
  for (int day = 0; day < 5; ++day) {
    weekly.points.push_back({24h * day + 8h, 6});
    weekly.points.push_back({24h * day + 18h, 1});
  }
  run.serve({.name = "chat", .warmup = 10min, .headroom = 0, .curve = weekly});
  run.run(21 * 24h);
  CHECK(run.serving(0, 14 * 24h + 8h) == 6);  // Monday, after a quiet Sunday.
  CHECK(run.serving(0, 19 * 24h + 8h) == 1);  // Saturday, after a busy Friday.
}

TEST_CASE("headroom is held on top of demand") {
  trial run{2, 8};
  run.serve({.name = "chat", .headroom = 0.25, .curve = {{{0h, 8}}}});
  run.run(2h);
  CHECK(run.serving(0, 1h) == 10);
}

TEST_CASE("priority decides between services, minimums come first, and the rest is unmet") {
  trial run{1, 8};
  run.serve({.name = "low", .min_gpus = 2, .headroom = 0, .curve = {{{0h, 6}}}});
  run.serve(
      {.name = "high", .headroom = 0, .priority = 2, .curve = {{{0h, 1}, {1h, 20}, {2h, 1}}}});
  run.run(3h, GENERATE("fair-share", "horizon"));
  CHECK(run.serving(0, 90min) == 2);
  CHECK(run.serving(1, 90min) == 6);
  CHECK(run.serving(0, 150min) == 6);
  CHECK(near(run.figures.unmet_gpu_hours, 4 + 14));
}

TEST_CASE("a service leaves a drained node, within its swap cap") {
  trial run{2, 4};
  run.serve({.name = "chat", .headroom = 0, .max_swaps = 2, .curve = {{{0h, 4}}}});
  run.load.events = {{2h, 1, sim::node_action::drain}};
  run.run(5h);
  CHECK(near(run.figures.unmet_gpu_hours, 0));
  CHECK(run.done.gpus(run.done.service_rows.back()) == block{{0, 0b1111}});
}

TEST_CASE("a service is charged to its account") {
  trial run{1, 8};
  run.setup.options.budgets = {{"product", 1}, {"research", 1}};
  run.serve({.name = "chat", .headroom = 0, .account = "product", .curve = {{{0h, 4}}}});
  run.add(8, {.name = "product", .submit = 10h, .account = "product"});
  run.add(8, {.name = "research", .submit = 10h, .account = "research"});
  run.run(11h);
  CHECK(near(run.why("product0", 10h).standings.at(0).used_gpu_hours, 40));
  CHECK(run.held("research", 10h) == 4);
  CHECK(near(run.account("product").service_gpu_hours, 44));
}

}  // namespace
}  // namespace allot::test
