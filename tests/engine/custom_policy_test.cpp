#include <allot/engine/scheduler.hpp>
#include <allot/policy/contiguous.hpp>
#include <allot/policy/protect.hpp>

#include "support/catch.hpp"

namespace allot::test {
namespace {

std::vector<job_id> started(std::span<const decision> decisions) {
  std::vector<job_id> ids;
  for (const decision& next : decisions) {
    if (next.what == action::start) ids.push_back(next.run.job);
  }
  return ids;
}

struct wishes {
  instant deadline{};
  node_id avoid = 99;
};

struct house_rules {
  using roles = allot::roles<role::gate, role::ordering, role::filter>;

  static std::optional<refusal> refuse(const auto& view, const job_record& job) {
    if (view.user(job) != "a" || view.now() >= 1h) return std::nullopt;
    return refusal{.rule = "user a waits an hour", .retry_at = 1h};
  }

  static sort_key key(const auto& view, const job_record& job) {
    return {to_seconds(view.data(job).deadline)};
  }

  static bool allows(const auto& view, const job_record& job, node_id node) {
    return node != view.data(job).avoid;
  }
};

// A host's own functions may have the names of the engine's.
void advance(auto& /*scheduler*/, instant /*now*/) = delete;
void set_up(auto& /*scheduler*/) = delete;

auto with_house_rules(int nodes, int gpus) {
  return make_scheduler<wishes>(cluster::uniform(nodes, gpus), contiguous{}, house_rules{});
}

TEST_CASE("hidden twin: a gate's refusal does not hide another job of the same shape") {
  auto scheduler = with_house_rules(1, 2);
  REQUIRE(scheduler.submit(0s, {.id = 1, .user = "a"}));
  REQUIRE(scheduler.submit(0s, {.id = 2, .user = "b"}));
  CHECK(started(scheduler.decide(0s)) == std::vector<job_id>{2});
  CHECK(mentions(scheduler.explain(1).value().summary, "user a waits an hour"));
  CHECK(scheduler.next_wakeup() == 1h);
  CHECK(started(scheduler.decide(1h)) == std::vector<job_id>{1});
}

TEST_CASE("nor does a filter, and an ordering can read the host's own fields") {
  auto scheduler = with_house_rules(1, 2);
  REQUIRE(scheduler.submit(0s, {.id = 1, .data = {.deadline = 1h, .avoid = 0}}));
  REQUIRE(scheduler.submit(0s, {.id = 2, .data = {.deadline = 9h}}));
  REQUIRE(scheduler.submit(0s, {.id = 3, .data = {.deadline = 5h}}));
  CHECK(started(scheduler.decide(0s)) == std::vector<job_id>{3, 2});
}

TEST_CASE("a job that a filter keeps off every node is told so, though the GPUs are busy too") {
  auto scheduler = with_house_rules(1, 1);
  REQUIRE(scheduler.submit(0s, {.id = 1, .data = {.avoid = 0}}));
  REQUIRE(scheduler.submit(0s, {.id = 2}));
  REQUIRE(scheduler.submit(0s, {.id = 3}));
  REQUIRE(scheduler.decide(0s).size() == 1);
  const explanation why = scheduler.explain(1).value();
  CHECK(why.fits_nowhere);
  CHECK(mentions(why.summary, "filters leave it no node"));
  CHECK(scheduler.waiting().front().why == cause::rule);
  CHECK(scheduler.explain(3).value().why == cause::capacity);
}

TEST_CASE("more shapes than the table has numbers for are all served") {
  auto scheduler = with_house_rules(10, 64);
  for (job_id id = 0; id < 600; ++id)
    REQUIRE(scheduler.submit(0s, {.id = id, .min_runtime = 1s * (id + 1)}));
  CHECK(scheduler.decide(0s).size() == 600);
}

/// Makes every proposal that the engine must refuse, then one that it rolls back.
struct vandal {
  using roles = allot::roles<role::upkeep>;

  static void upkeep(auto& cycle) {
    if (cycle.now() == 0s) return;
    const job_record& running = *cycle.find(1);
    const job_record& waiting = *cycle.find(2);
    const job_record& other = *cycle.find(3);
    auto change = cycle.begin();
    CHECK_THROWS_AS(cycle.begin(), std::logic_error);
    CHECK_FALSE(change.preempt(cycle[running.run], cause::rule));
    CHECK_FALSE(change.retire(cycle[running.run]));
    CHECK_FALSE(change.fund(cycle[running.run]));
    CHECK_FALSE(change.hand_over(waiting, {{0, 0b0001}}));
    CHECK(change.start(waiting, {{0, 0b0001}}) == nullptr);
    CHECK(change.start(waiting, {{0, 0b0110}}) == nullptr);
    CHECK(change.start(waiting, {{0, 0b10000}}) == nullptr);
    CHECK(change.start(waiting, {{7, 0b0010}}) == nullptr);
    CHECK(change.start(running, {{0, 0b0010}}) == nullptr);

    CHECK(change.reserve(other, {{0, 0b0100}}, cycle.now() + 1min) != claim_handle::none);
    CHECK(change.start(waiting, {{0, 0b0100}}) == nullptr);
    CHECK(change.start(waiting, {{0, 0b1000}}) != nullptr);
    CHECK(cycle.free_gpus() == 2);
  }
};

TEST_CASE("a wrong policy can cause no overlap and break no protection, and rolls back") {
  auto scheduler = make_scheduler(cluster::uniform(1, 4), protect{}, vandal{});
  REQUIRE(scheduler.submit(0s, {.id = 1}));
  REQUIRE(scheduler.decide(0s).size() == 1);
  REQUIRE(scheduler.submit(1s, {.id = 2}));
  REQUIRE(scheduler.submit(1s, {.id = 3}));
  const auto decisions = scheduler.decide(1s);
  REQUIRE(decisions.size() == 2);
  CHECK((decisions[0].run == run_id{2, 1} && decisions[0].gpus == block{{0, 0b0010}}));
  CHECK(decisions[1].gpus == block{{0, 0b0100}});
}

}  // namespace
}  // namespace allot::test
