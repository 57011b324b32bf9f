#include <allot/presets/fair_share.hpp>
#include <set>

#include "support/catch.hpp"

namespace allot::test {
namespace {

/// A host whose replicas leave at once, and serve when the test says so.
struct rolling_host {
  rolling_host(int gpus, int replicas)
      : engine{
            make_scheduler(cluster::uniform(1, gpus), realtime_elastic{{{.name = "chat",
                                                                         .min_gpus = replicas,
                                                                         .max_gpus = replicas,
                                                                         .awaits_ready = true}}})} {
    settle();
    all_serve();
  }

  void settle() {
    for (bool changed = true; std::exchange(changed, false);) {
      const std::span<const decision> made = engine.decide(now += 1s);
      for (const decision& next : std::vector<decision>{made.begin(), made.end()}) {
        changed = true;
        if (next.what == action::start) live.insert(next.run.attempt);
        if (next.what != action::preempt) continue;
        live.erase(next.run.attempt);
        REQUIRE(engine.released(now, next.run, outcome::preempted));
      }
    }
  }

  void all_serve() {
    for (const std::uint32_t next : live) REQUIRE(engine.set_ready(now, {first_service_id, next}));
    settle();
  }

  void outdate_all() {
    for (const std::uint32_t next : live)
      REQUIRE(engine.set_outdated(now, {first_service_id, next}));
    settle();
  }

  decltype(make_scheduler(cluster{}, realtime_elastic{})) engine;
  instant now = 1h;
  std::set<std::uint32_t> live;
};

using numbers = std::set<std::uint32_t>;

TEST_CASE("outdated replicas go one by one, each once its successor serves") {
  rolling_host host{8, 2};
  REQUIRE(host.live == numbers{1, 2});
  host.outdate_all();
  host.now += 24h;
  host.settle();
  CHECK(host.live == numbers{1, 2, 3});
  REQUIRE(host.engine.load(host.engine.snapshot()));
  host.all_serve();
  CHECK(host.live == numbers{2, 3, 4});
  host.all_serve();
  CHECK(host.live == numbers{3, 4});
}

TEST_CASE("a successor that is outdated before it serves goes first") {
  rolling_host host{8, 2};
  host.outdate_all();
  host.outdate_all();
  CHECK(host.live == numbers{1, 2, 4});
}

TEST_CASE("with no other GPUs, an outdated replica leaves its own, unless it is the only one") {
  rolling_host full{2, 2};
  full.outdate_all();
  CHECK(full.live == numbers{2, 3});
  full.all_serve();
  CHECK(full.live == numbers{3, 4});

  rolling_host single{1, 1};
  single.outdate_all();
  CHECK(single.live == numbers{1});
}

TEST_CASE("a replica that has stopped serving is the first to go") {
  const std::uint32_t sick = GENERATE(1U, 2U);
  rolling_host host{8, 2};
  REQUIRE(host.engine.set_ready(host.now, {first_service_id, sick}, false));
  host.engine.reconfigure(
      host.now, realtime_elastic{{{.name = "chat", .min_gpus = 1, .awaits_ready = true}}});
  host.settle();
  CHECK(host.live == numbers{3 - sick});
}

TEST_CASE("replicas of a size that the service no longer has are replaced") {
  rolling_host host{8, 1};
  host.engine.reconfigure(
      host.now,
      realtime_elastic{
          {{.name = "chat", .min_gpus = 2, .gpus_per_replica = 2, .awaits_ready = true}}});
  host.settle();
  host.all_serve();
  CHECK(host.live == numbers{2});
  CHECK(host.engine.view().held_gpus() == 2);
}

TEST_CASE("only a replica that runs can be reported") {
  rolling_host host{2, 1};
  REQUIRE(host.engine.submit(host.now, {.id = 7}));
  host.settle();
  CHECK(host.engine.set_ready(host.now, {7, 1}).code == error_code::invalid);
  CHECK(!host.engine.set_outdated(host.now, {first_service_id, 9}));
}

}  // namespace
}  // namespace allot::test
