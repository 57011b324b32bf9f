#include <random>

#include "support/trial.hpp"

namespace allot::test {
namespace {

demand_curve daily() { return {{{0h, 2}, {8h, 6}, {18h, 2}}, 24h}; }

TEST_CASE("static peak: batch work uses the night, and no demand is unmet") {
  const std::string policy = GENERATE("fair-share", "horizon", "fair-horizon");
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
  run.run(3h, GENERATE("fair-share", "horizon", "fair-horizon"));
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

TEST_CASE("a replica stays for five warm-ups once demand has fallen, or for the service's delay") {
  const auto [delay, stays] = GENERATE(
      table<std::optional<duration>, duration>({{std::nullopt, 15min}, {1h, 1h}, {0s, 0s}}));
  trial run{1, 8};
  run.serve({.name = "chat",
             .warmup = 3min,
             .headroom = 0,
             .curve = {{{0h, 6}, {1h, 4}, {61min, 2}}},
             .scale_down_delay = delay});
  run.run(4h, GENERATE("fair-share", "horizon"));
  CHECK(run.serving(0, 1h + stays - 1s) == 6);
  CHECK(run.serving(0, 1h + stays) == 4);
  CHECK(run.serving(0, 61min + stays) == 2);
}

TEST_CASE("with an exact forecast, a replica stays only if it is needed again within the delay") {
  trial run{1, 8};
  run.serve({.name = "chat",
             .warmup = 3min,
             .forecast = forecast::exact,
             .curve = {{{0h, 6}, {1h, 2}, {70min, 6}, {2h, 2}}}});
  run.run(3h);
  CHECK(run.serving(0, 65min) == 6);
  CHECK(run.serving(0, 2h) == 2);
}

TEST_CASE("noisy demand stops no replica before it is warm") {
  std::mt19937 dice{GENERATE(1U, 2U, 3U)};
  demand_curve noisy;
  for (int minute = 0; minute < 36 * 60; ++minute)
    noisy.points.push_back({1min * minute, 4 + minute % 600 / 60 + static_cast<int>(dice() % 6)});
  trial run{3, 8};
  run.serve({.name = "chat", .warmup = 3min, .curve = noisy});
  run.run(36h);
  int launches = 0;
  for (const sim::row& next : run.done.service_rows) {
    if (next.outcome != sim::ending::warming || next.end == run.done.end) continue;
    CHECK(next.end - next.start == 3min);
    ++launches;
  }
  CHECK(launches > 0);
}

TEST_CASE("a service that needs GPUs takes the replicas that another only keeps for its delay") {
  trial run{1, 8};
  run.serve({.name = "a", .headroom = 0, .curve = {{{0h, 8}, {1h, 3}}}, .scale_down_delay = 5h});
  run.serve({.name = "b", .headroom = 0, .curve = {{{2h, 7}}}});
  run.run(3h);
  CHECK(run.serving(0, 2h - 1s) == 8);
  CHECK(run.serving(0, 150min) == 3);
  CHECK(run.serving(1, 150min) == 5);
}

TEST_CASE("one spike keeps no GPUs from jobs, on that day or the next") {
  const duration length = GENERATE(duration{2s}, duration{10min});
  const instant submit = GENERATE(duration{4h}, duration{25h}, duration{49h});
  trial run{1, 4};
  run.serve({.name = "chat", .curve = {{{0h, 0}, {3h + 10min, 3}, {3h + 10min + length, 0}}}});
  run.add({.name = "job", .submit = submit, .gpus = 4, .min_runtime = 8h});
  run.run(60h);
  CHECK(run.start("job") == submit);
}

TEST_CASE("nor do a few spikes on top of steady demand") {
  trial run{2, 8};
  demand_curve curve{{{0h, 8}}};
  const duration length = GENERATE(duration{2s}, duration{5min});
  for (const instant at : {74min, 80min, 90min})
    curve.points.insert(curve.points.end(), {{at, 12}, {at + length, 8}});
  run.serve({.name = "chat", .curve = curve});
  run.add({.name = "job", .submit = 2h, .gpus = 6, .min_runtime = 8h});
  run.run(30h);
  CHECK(run.start("job") == 2h);
}

TEST_CASE("a spike that has come on two days is foreseen") {
  trial run{1, 4};
  run.serve({.name = "chat", .curve = {{{0h, 0}, {3h, 3}, {3h + 5min, 0}}, 24h}});
  run.add({.name = "job", .submit = 49h, .gpus = 4, .min_runtime = 8h});
  run.run(60h);
  CHECK(run.start("job") > 51h);
  CHECK(
      mentions(run.why("job", 50h).summary,
               "The service \"chat\" holds 0 GPUs, and has claimed 4 more, the first in 1h, by "
               "its forecast \"history\"; its headroom, max_gpus or forecast would change that."));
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
