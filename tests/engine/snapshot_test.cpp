#include <allot/core/gpu_list.hpp>
#include <allot/presets/fair_horizon.hpp>
#include <allot/presets/fair_share.hpp>
#include <fstream>
#include <map>
#include <sstream>

#include "support/catch.hpp"
#include "support/paths.hpp"

namespace allot::test {
namespace {

presets::options saved_options() {
  return {.budgets = {{"a", 3}, {"b/*", 1}},
          .time_slice = {.lend_idle = true},
          .realtime = {{{.name = "chat", .max_swaps = 1}}}};
}

auto blank(const presets::options& options = saved_options()) {
  return make_scheduler(cluster::uniform(1, 8, "H100"), presets::fair_share(options));
}

/// It has use, a removed node, a replica, runs in every state, a hand-over and a reservation.
auto busy() {
  auto scheduler = blank();
  REQUIRE(scheduler.add_node(0h, {.gpus = 4, .model = "B200", .cost = 2}));
  REQUIRE(scheduler.add_node(0h, {.gpus = 8, .model = "H100"}));
  REQUIRE(scheduler.remove_node(0h, 1));
  REQUIRE(scheduler.demand(0h, "chat", 1));
  REQUIRE(
      scheduler.submit(0h, {.id = 1, .account = "b", .user = "u1", .gpus = 8, .min_runtime = 4h}));
  REQUIRE(scheduler.submit(0h, {.id = 2, .account = "b", .user = "u2", .gpus = 4}));
  REQUIRE(scheduler.submit(0h, {.id = 3, .account = "b", .user = "u2", .gpus = 2}));
  REQUIRE(scheduler.decide(0h).size() == 5);
  REQUIRE(scheduler.submit(2h, {.id = 4, .account = "a", .gpus = 4}));
  REQUIRE(scheduler.submit(2h, {.id = 5, .account = "a", .gpus = 8}));
  REQUIRE(scheduler.decide(2h).size() == 1);
  return scheduler;
}

/// What the scheduler decides over the next hours, as the host releases each victim at once.
std::string what_follows(auto scheduler) {
  std::string text;
  REQUIRE(scheduler.released(121min, {2, 1}, outcome::preempted));
  for (instant now = 121min; now <= 4h; now = scheduler.next_wakeup()) {
    for (const decision& next : scheduler.decide(now)) {
      text += to_string(now) + (next.what == action::preempt ? " stop " : " grant ") +
              std::to_string(next.run.job) + " on " +
              gpu_list(scheduler.view().cluster(), next.gpus) + "\n";
      if (next.what == action::preempt)
        REQUIRE(scheduler.released(now, next.run, outcome::preempted));
    }
  }
  return text;
}

TEST_CASE("lost history: after a restore, the account that used less goes next") {
  auto before = blank({});
  REQUIRE(before.seed_usage(100h, {"a", 0h, 100h}));
  REQUIRE(before.seed_usage(100h, {"b", 0h, 10h}));
  auto after = blank({});
  REQUIRE(after.load(before.snapshot()));
  REQUIRE(after.submit(100h, {.id = 1, .account = "a", .gpus = 8}));
  REQUIRE(after.submit(100h, {.id = 2, .account = "b", .gpus = 8}));
  CHECK(after.decide(100h)[0].run.job == 2);
}

std::string stored_snapshot(const std::string& name) {
  std::ostringstream stored;
  stored << std::ifstream{source_dir() / "tests/engine" / name, std::ios::binary}.rdbuf();
  return stored.str();
}

TEST_CASE("a snapshot of format 1 of horizon with budgets loads as fair-horizon") {
  // At 2h, job 1 of a has held 4 of the 8 GPUs from 0h, of an estimated 6h, and unfunded job 2 the
  // others. Jobs 3 of a and 4 of b wait for 4 GPUs and 2h each, and the first has priority 9.
  auto scheduler = make_scheduler(cluster::uniform(1, 8),
                                  presets::fair_horizon({.budgets = {{"a", 1, 30}, {"b", 1}}}));
  REQUIRE(is_blank(scheduler.load(stored_snapshot("format-1-planner.snapshot")).message));
  // The unfunded run keeps the protection that it was given.
  REQUIRE(scheduler.reconsider(2h));
  CHECK(scheduler.decide(2h).empty());
  CHECK(scheduler.explain(3).value().refused.value().needed == 32);
  REQUIRE(scheduler.released(3h, {1, 1}, outcome::completed));
  CHECK(scheduler.decide(3h)[0].run.job == 4);
}

TEST_CASE("a snapshot of format 1 loads, and goes on as a scheduler that never stopped") {
  auto scheduler = blank();
  REQUIRE(is_blank(scheduler.load(stored_snapshot("format-1.snapshot")).message));
  CHECK(scheduler.explain(4).value().why == cause::hand_over);
  CHECK(scheduler.explain(5).value().why == cause::reservation);
  CHECK(scheduler.explain(1).value().standings.at(0).used_gpu_hours == 28);
  CHECK(mentions(what_follows(scheduler), "4h grant 5 on 0-7"));
  CHECK(what_follows(scheduler) == what_follows(busy()));
}

TEST_CASE("every truncation and every wrong byte is an error that changes nothing") {
  const std::string whole = busy().snapshot();
  auto scheduler = blank();
  const std::string before = scheduler.snapshot();
  std::size_t truncated = 0;
  std::size_t refused = 0;
  for (std::size_t at = 0; at < whole.size(); ++at) {
    if (scheduler.load(whole.substr(0, at)).message.ends_with("it is truncated")) ++truncated;
    std::string damaged = whole;
    damaged[at] = static_cast<char>(damaged[at] ^ (1 << at % 8));
    if (!scheduler.load(damaged)) ++refused;
  }
  CHECK(truncated == whole.size());
  CHECK(refused == whole.size());
  CHECK(mentions(scheduler.load(whole + "x").message, "it is corrupt"));
  CHECK(mentions(scheduler.load("id,submit,duration,gpus").message, "some other kind of file"));
  CHECK(mentions(scheduler.load("allot snapshot\n\4").message, "format 2, from a newer allot"));
  CHECK(scheduler.snapshot() == before);
}

TEST_CASE("a snapshot loads under new budgets and more services, but not another window") {
  const std::string saved = busy().snapshot();
  presets::options options = saved_options();
  options.budgets.lines.push_back({"c", 1});
  options.realtime.services.push_back({.name = "embed"});
  auto scheduler = blank(options);
  REQUIRE(scheduler.load(saved));
  CHECK(scheduler.submit(2h, {.id = 6, .account = "c"}).ok());
  CHECK(scheduler.demand(2h, "embed", 1).ok());

  options.ledger.window = 24h;
  CHECK(mentions(blank(options).load(saved).message, "a window of 7d"));
  CHECK(mentions(blank({}).load(saved).message, "a service that this scheduler lacks"));
}

/// Version 2 also counts GPUs.
template <std::uint32_t Version>
struct tally {
  using roles = allot::roles<role::observer<event::submitted>>;
  static constexpr snapshot_section section{"tally", Version};

  struct state {
    std::map<std::string, int> jobs;
    int gpus = -1;

    void persist(auto& archive) {
      archive(jobs);
      if (archive.version() >= 2) archive(gpus);
    }
  };

  static void observe(const event::submitted& what, state& own, const auto& view) {
    ++own.jobs[view.data(what.job).project];
  }
};

struct labelled {
  std::string project;

  void persist(auto& archive) { archive(project); }
};

TEST_CASE("a user's state and job data are saved, under a version of their own") {
  const cluster machines = cluster::uniform(1, 1);
  auto older = make_scheduler<labelled>(machines, tally<1>{});
  auto newer = make_scheduler<labelled>(machines, tally<2>{});
  REQUIRE(older.submit(0s, {.id = 1, .data = {"atlas"}}));
  REQUIRE(newer.load(older.snapshot()));
  CHECK(newer.view().data(*newer.view().find(1)).project == "atlas");
  CHECK(newer.view().state<tally<2>>().jobs.at("atlas") == 1);
  CHECK(mentions(older.load(newer.snapshot()).message, "\"tally\" has the newer version 2"));

  auto plain = make_scheduler<labelled>(machines);
  CHECK(mentions(plain.load(older.snapshot()).message, "\"tally\" belongs to no policy"));
  CHECK(mentions(older.load(plain.snapshot()).message, "\"tally\" is missing"));
}

}  // namespace
}  // namespace allot::test
