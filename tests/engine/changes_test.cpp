#include <allot/sim/measure.hpp>
#include <allot/sim/simulator.hpp>

#include "support/by_hand.hpp"

namespace allot::test {
namespace {

/// Job 1 holds the node for 8 h. Job 2 waits, with a reservation, and job 3 behind it.
auto with_a_queue(const presets::options& options = {
                      .budgets = {{"a", 1}, {"b", 1}, {"c", 1, 40}}}) {
  auto scheduler = on_nodes(1, options);
  REQUIRE(scheduler.submit(0h, {.id = 1, .account = "a", .gpus = 8, .min_runtime = 8h}));
  REQUIRE(scheduler.decide(0h).size() == 1);
  REQUIRE(scheduler.submit(1h, {.id = 2, .account = "b", .gpus = 8}));
  REQUIRE(scheduler.submit(1h, {.id = 3, .account = "b", .gpus = 8}));
  REQUIRE(scheduler.decide(1h).empty());
  return scheduler;
}

TEST_CASE("an amended job keeps its age, unless its account changes or it would take more") {
  const auto since = [](job<> request) {
    auto scheduler = with_a_queue();
    request.id = 3;
    REQUIRE(scheduler.amend(2h, request));
    return scheduler.view().find(3)->since;
  };
  CHECK(since({.account = "b", .gpus = 8, .priority = 5}) == 1h);
  CHECK(since({.account = "b", .gpus = 4, .min_runtime = 2h}) == 1h);
  CHECK(since({.account = "b", .gpus = 4, .min_runtime = 3h}) == 2h);
  CHECK(since({.account = "b", .gpus = 8, .resumable = false, .time_limit = 2h}) == 2h);
  CHECK(since({.account = "a", .gpus = 1}) == 2h);
}

TEST_CASE("a refused amendment names its cause and changes nothing") {
  auto scheduler = with_a_queue();
  const auto why = [&](const job<>& request) {
    return refusal_of(scheduler, [&] { return scheduler.amend(2h, request); });
  };
  CHECK(mentions(why({.id = 2, .account = "bb"}), "did you mean \"b\""));
  CHECK(mentions(why({.id = 2, .account = "b", .gpus = 9}), "needs 9 GPUs"));
  CHECK(mentions(why({.id = 2, .account = "b", .model = "B200"}), "no node has the model"));
  CHECK(mentions(why({.id = 2, .account = "b", .priority = 0}), "priority"));
  CHECK(mentions(why({.id = 2, .account = "b", .min_runtime = 9h}), "max_min_runtime"));
  CHECK(mentions(why({.id = 2, .account = "c", .gpus = 8, .min_runtime = 6h}), "the cap of"));
  CHECK(mentions(why({.id = 1, .account = "a"}), "is running"));
  CHECK(mentions(why({.id = 9, .account = "a"}), "never submitted"));
}

TEST_CASE("a limit that is extended too far is refused for max_time_limit") {
  auto scheduler = on_nodes(1, {});
  REQUIRE(scheduler.submit(0h, {.id = 1, .resumable = false, .time_limit = 144h}));
  REQUIRE(scheduler.decide(0h).size() == 1);
  CHECK(mentions(scheduler.extend(1h, 1, {.time_limit = 192h}).message, "max_time_limit of 7d"));
}

TEST_CASE("a reservation survives a new priority, and its promise moves with a new account") {
  auto scheduler = with_a_queue();
  REQUIRE(scheduler.amend(2h, {.id = 2, .account = "b", .gpus = 8, .priority = 2}));
  CHECK(scheduler.view().find(2)->has_claim());
  CHECK(standing_of(scheduler, "b") == 8);
  REQUIRE(scheduler.cancel(2h, 3));
  REQUIRE(scheduler.amend(2h, {.id = 2, .account = "c", .gpus = 4}));
  REQUIRE(scheduler.decide(2h).empty());
  CHECK(standing_of(scheduler, "b") == 0);
  CHECK(standing_of(scheduler, "c") == 4);
}

struct pinned {
  node_id node = 0;
};

struct to_its_node {
  using roles = allot::roles<role::filter>;

  static bool allows(const auto& view, const job_record& job, node_id node) {
    return view.data(job).node == node;
  }
};

TEST_CASE("an amended job gives up a claim that its filter no longer allows") {
  auto scheduler =
      make_scheduler<pinned>(cluster::uniform(2, 1), contiguous{}, to_its_node{}, time_slice{});
  REQUIRE(scheduler.submit(0h, {.id = 1, .min_runtime = 0h}));
  REQUIRE(scheduler.decide(0h).size() == 1);
  REQUIRE(scheduler.submit(1h, {.id = 2}));
  REQUIRE(scheduler.decide(1h)[0].for_job == 2U);
  REQUIRE(scheduler.amend(1h, {.id = 2, .data = {1}}));
  CHECK(scheduler.decide(1h)[0].gpus == block{{1, 1}});
}

TEST_CASE("where nobody is interrupted, a longer estimate costs a job its age") {
  auto scheduler = make_scheduler(cluster::uniform(1, 8), run_to_completion{});
  REQUIRE(scheduler.submit(0h, {.id = 1}));
  REQUIRE(scheduler.amend(1h, {.id = 1, .min_runtime = 1min, .time_limit = 168h}));
  CHECK(scheduler.view().find(1)->since == 1h);
}

TEST_CASE("a held job neither reserves nor starts, through a snapshot too, and does not age") {
  auto before = with_a_queue();
  REQUIRE(before.hold(2h, 2));
  CHECK(before.hold(2h, 2).code == error_code::duplicate);
  CHECK(before.lift_hold(2h, 3).code == error_code::duplicate);
  CHECK(mentions(before.hold(2h, 1).message, "is running"));
  auto scheduler = with_a_queue();
  REQUIRE(scheduler.load(before.snapshot()));
  REQUIRE(scheduler.decide(2h).empty());
  CHECK(scheduler.view().find(3)->has_claim());
  CHECK(scheduler.explain(2).value().summary == "It waits: it is held.");
  CHECK(scheduler.waiting(true).back().why == cause::held);
  REQUIRE(scheduler.cancel(3h, 3));
  REQUIRE(scheduler.released(3h, {1, 1}, outcome::completed));
  CHECK(scheduler.decide(3h).empty());
  REQUIRE(scheduler.submit(4h, {.id = 4, .account = "b", .gpus = 8}));
  REQUIRE(scheduler.lift_hold(4h, 2));
  CHECK(scheduler.view().find(2)->since == 3h);
  CHECK(scheduler.decide(4h)[0].run.job == 2);
}

TEST_CASE("a host that restarts from its own records adopts a job with its hold") {
  auto scheduler = on_nodes(1);
  REQUIRE(scheduler.adopt(2h, {.id = 1}, {.since = 1h, .held = true}));
  CHECK(scheduler.decide(2h).empty());
  REQUIRE(scheduler.lift_hold(3h, 1));
  CHECK(scheduler.decide(3h).size() == 1);
}

TEST_CASE("an extension is charged once, whether or not the protection had ended") {
  const instant at = GENERATE(instant{30min}, instant{90min});
  auto scheduler = on_nodes(1);
  REQUIRE(scheduler.submit(0h, {.id = 1, .account = "a", .gpus = 8, .min_runtime = 1h}));
  REQUIRE(scheduler.decide(0h).size() == 1);
  REQUIRE(scheduler.extend(at, 1, {.min_runtime = 3h}));
  CHECK(standing_of(scheduler, "a") == 24);
  REQUIRE(scheduler.submit(2h, {.id = 2, .account = "b", .gpus = 8}));
  CHECK(scheduler.decide(2h).empty());
  CHECK(scheduler.decide(3h)[0].what == action::preempt);
  REQUIRE(scheduler.released(3h, {1, 1}, outcome::preempted));
  CHECK(standing_of(scheduler, "a") == 24);
}

TEST_CASE("a longer time limit costs what it would have cost from the start") {
  const instant at = GENERATE(instant{9h}, instant{11h});
  auto scheduler = on_nodes(1, {.time_slice = {.time_limit_cost = 2}});
  REQUIRE(scheduler.submit(0h, {.id = 1, .account = "a", .resumable = false, .time_limit = 10h}));
  REQUIRE(scheduler.decide(0h).size() == 1);
  REQUIRE(scheduler.extend(at, 1, {.time_limit = 20h}));
  CHECK(near(standing_of(scheduler, "a"), 32));
  REQUIRE(scheduler.released(20h, {1, 1}, outcome::completed));
  CHECK(near(standing_of(scheduler, "a"), 32));
}

TEST_CASE("a resumable job's longer limit is recorded, and protects nothing") {
  auto scheduler = on_nodes(1);
  REQUIRE(scheduler.submit(0h, {.id = 1, .account = "a", .time_limit = 2h}));
  REQUIRE(scheduler.decide(0h).size() == 1);
  REQUIRE(scheduler.extend(30min, 1, {.time_limit = 4h}));
  CHECK(scheduler.view().find(1)->limit.length == 4h);
  CHECK(standing_of(scheduler, "a") == 1);
}

TEST_CASE("a refused extension names its cause and changes nothing") {
  auto scheduler = on_nodes(1, {.budgets = {{"a", 1, 40}, {"b", 1}}});
  REQUIRE(scheduler.submit(
      0h, {.id = 1, .account = "a", .gpus = 8, .min_runtime = 2h, .resumable = false}));
  REQUIRE(scheduler.decide(0h).size() == 1);
  const auto why = [&](extension longer) {
    return refusal_of(scheduler, [&] { return scheduler.extend(1h, 1, longer); });
  };
  CHECK(mentions(why({}), "gain no protection"));
  CHECK(mentions(why({.min_runtime = 90min}), "gain no protection"));
  CHECK(mentions(why({.min_runtime = -1h}), "must be from 0"));
  CHECK(mentions(why({.min_runtime = 6h}), "the cap of"));
  CHECK(mentions(why({.time_limit = 1000h}), "max_time_limit"));
  REQUIRE(scheduler.seed_usage(1h, {"a", 0h, 1h, 10}));
  CHECK(mentions(why({.min_runtime = 4h}), "it would come to 42, and the limit is 40"));
  REQUIRE(scheduler.book(1h, {.id = 7, .at = 3h, .length = 1h, .nodes = {0}}));
  CHECK(mentions(why({.min_runtime = 3h}), "booking 7 needs in 2h"));
  REQUIRE(scheduler.cancel_booking(1h, 7));
  REQUIRE(scheduler.drain(1h, 0));
  CHECK(mentions(why({.min_runtime = 3h}), "drained"));
  REQUIRE(scheduler.restore(1h, 0));
  REQUIRE(scheduler.extend(1h, 1, {.time_limit = 3h}));
  REQUIRE(scheduler.submit(1h, {.id = 2, .account = "b"}));
  REQUIRE(scheduler.decide(1h).empty());
  CHECK(mentions(why({.time_limit = 200min}), "promised to job 2"));
  CHECK(mentions(scheduler.extend(1h, 2, {.min_runtime = 2h}).message, "is not running"));
}

TEST_CASE("a job cannot overtake by being short and then be extended") {
  auto scheduler = on_nodes(1);
  REQUIRE(scheduler.submit(0h, {.id = 1, .gpus = 8, .min_runtime = 8h}));
  REQUIRE(scheduler.submit(0h, {.id = 2, .gpus = 8, .min_runtime = 10min}));
  REQUIRE(scheduler.decide(0h)[0].run.job == 2);
  CHECK(mentions(scheduler.extend(1min, 2, {.min_runtime = 8h}).message, "by being short"));
  REQUIRE(scheduler.cancel(1min, 1));
  CHECK(scheduler.extend(1min, 2, {.min_runtime = 8h}).ok());
}

TEST_CASE("a replay makes changes, and its figures follow them") {
  sim::workload<> load;
  load.jobs = {{.length = 2h, .request = {.account = "a", .gpus = 8, .min_runtime = 2h}},
               {.length = 1h, .request = {.account = "a", .gpus = 8}}};
  const auto move = [](job<>& request) {
    request.account = "b";
    request.gpus = 4;
  };
  load.changes = {{1h, 1, sim::job_action::hold},
                  {1h, 1, sim::job_action::amend, move},
                  {1h, 0, sim::job_action::hold},
                  {5h, 1, sim::job_action::lift_hold}};
  const sim::schedule done = sim::simulate(on_nodes(1), load);
  REQUIRE(done.refused_changes.size() == 1);
  CHECK(done.refused_changes[0].change == 2);
  CHECK(done.runs.at(1).start == 5h);
  const sim::figures figures = sim::measure(cluster::uniform(1, 8), load, done);
  CHECK(figures.accounts.at(0).funded_gpu_hours == 16);
  CHECK(figures.accounts.at(1).funded_gpu_hours == 4);
  CHECK(figures.accounts.at(1).wait_p50_s == 3600);
  CHECK(near(figures.fill, 1));
}

}  // namespace
}  // namespace allot::test
