#include "support/trial.hpp"

namespace allot::test {
namespace {

/// Short jobs leave one GPU of each node, so that the two replicas come to lie on two nodes.
trial with_stray_replicas(service options) {
  trial run{3, 8};
  options.name = "chat";
  options.headroom = 0;
  options.curve = {{{0h, 1}, {10min, 2}}};
  run.serve(options);
  run.add(3, {.name = "short", .length = 4h, .gpus = 7, .estimate = 4h});
  run.add({.name = "wide", .submit = 5h, .length = 1h, .gpus = 16, .estimate = 1h});
  return run;
}

TEST_CASE("a replica moves out of a wide job's way, once its successor is warm") {
  const std::optional<int> most = GENERATE(std::optional<int>{}, std::optional<int>{2});
  trial run = with_stray_replicas({.max_gpus = most, .warmup = 10min, .max_swaps = 1});
  run.run(12h, GENERATE("fair-share", "horizon"));
  CHECK(run.start("wide") >= 5h + 10min);
  CHECK(run.start("wide") <= 5h + 15min);
  for (instant time = 1h; time < 7h; time += 1min) REQUIRE(run.serving(0, time) == 2);
  CHECK(mentions(run.why("wide", 5h + 1min).summary, "Replicas are moving out of its way."));
}

TEST_CASE("a replica that may not be swapped stays in a job's way, and is named") {
  trial run = with_stray_replicas({.max_swaps = 0});
  run.run(12h);
  CHECK(mentions(run.why("wide", 11h).summary, "The service \"chat\" holds 2 GPUs"));
}

TEST_CASE("replicas leave an idle node, rather than one where a job would be killed or last days") {
  const std::optional<duration> limit =
      GENERATE(std::optional<duration>{}, std::optional<duration>{144h});
  trial run{3, 8};
  run.serve({.name = "chat", .warmup = 3min, .headroom = 0, .curve = {{{0h, 0}, {10min, 3}}}});
  run.add({.name = "long", .length = 100h, .gpus = 7, .resumable = false, .time_limit = limit});
  run.add(2, {.name = "short", .length = 4h, .gpus = 7});
  run.add({.name = "wide", .submit = 20h, .length = 1h, .gpus = 8, .account = "other"});
  run.run(110h);
  CHECK(run.start("wide") <= 21h);
  CHECK(run.notice("long") == never);
}

TEST_CASE("two wide jobs do not have replicas move to and fro") {
  trial run{2, 8};
  run.serve({.name = "chat", .warmup = 3min, .headroom = 0, .curve = {{{0h, 8}}}});
  run.add({.name = "whole", .length = 24h, .gpus = 8, .account = "a"});
  run.add({.name = "gang", .length = 24h, .gpus = 8, .account = "b", .nodes = 2});
  run.run(60h);
  CHECK(run.figures.completed == 2);
  CHECK(std::ranges::count(run.done.service_rows, sim::ending::warming, &sim::row::outcome) <= 8);
}

TEST_CASE("replicas of two sizes move to fill all that a gang leaves") {
  trial run{3, 8};
  run.serve({.name = "a", .warmup = 1min, .headroom = 0, .curve = {{{0h, 1}, {10min, 4}}}});
  run.serve(
      {.name = "b", .gpus_per_replica = 2, .warmup = 1min, .headroom = 0, .curve = {{{0h, 2}}}});
  run.add({.name = "gang", .submit = 1h, .length = 1h, .gpus = 18, .nodes = 3});
  run.run(4h);
  CHECK(run.start("gang") <= 70min);
}

TEST_CASE("under a planner too, a move takes as many steps as the swap cap needs") {
  trial run{3, 8};
  run.serve({.name = "chat", .headroom = 0, .max_swaps = 1, .curve = {{{0h, 0}, {10min, 6}}}});
  run.add(3, {.name = "short", .length = 4h, .gpus = 6, .estimate = 4h});
  run.add({.name = "wide", .submit = 5h, .length = 1h, .gpus = 16, .estimate = 1h});
  run.run(24h, "horizon");
  CHECK(run.start("wide") <= 12h);
}

TEST_CASE("a service at its max_gpus leaves a drained node with no demand unmet") {
  const std::optional<int> swaps = GENERATE(std::optional<int>{}, std::optional<int>{1});
  trial run{2, 4};
  run.serve(
      {.name = "chat", .max_gpus = 3, .warmup = 10min, .max_swaps = swaps, .curve = {{{0h, 3}}}});
  run.load.events = {{2h, 1, sim::node_action::drain}};
  run.run(8h);
  CHECK(near(run.figures.unmet_gpu_hours, 0));
  CHECK(run.done.gpus(run.done.service_rows.back()).on(1) == 0);
}

}  // namespace
}  // namespace allot::test
