#include <allot/presets/fair_share.hpp>

#include "support/catch.hpp"

namespace allot::test {
namespace {

auto one_node(int gpus, const presets::options& options = {}) {
  return make_scheduler(cluster::uniform(1, gpus, "H100"), presets::fair_share(options));
}

std::vector<decision> decide(auto& scheduler, instant now) {
  const auto decisions = scheduler.decide(now);
  return {decisions.begin(), decisions.end()};
}

gpu_time used(const auto& scheduler) {
  const auto view = scheduler.view();
  return state_of<ledger>(view).books.used(account_id::root, view.now());
}

TEST_CASE("a bad event is a returned error that changes nothing") {
  auto scheduler = one_node(4, {.budgets = {{"a", 1}}, .realtime = {{{.name = "chat"}}}});
  REQUIRE(scheduler.submit(0s, {.id = 1, .account = "a"}));
  REQUIRE(decide(scheduler, 0s).size() == 1);
  const instant wakeup = scheduler.next_wakeup();

  const auto submit = [&](const job<>& request) { return scheduler.submit(9h, request).code; };
  CHECK(submit({.id = 1, .account = "a"}) == error_code::duplicate);
  CHECK(submit({.id = first_service_id, .account = "a"}) == error_code::invalid);
  CHECK(submit({.id = 2, .account = "b"}) == error_code::unknown);
  CHECK(submit({.id = 2, .account = "a//b"}) == error_code::invalid);
  CHECK(submit({.id = 2, .account = "a", .gpus = 0}) == error_code::invalid);
  CHECK(submit({.id = 2, .account = "a", .gpus = 5}) == error_code::too_large);
  CHECK(submit({.id = 2, .account = "a", .gpus = 3, .nodes = 2}) == error_code::invalid);
  CHECK(submit({.id = 2, .account = "a", .model = "H10"}) == error_code::unknown);
  CHECK(submit({.id = 2, .account = "a", .priority = NAN}) == error_code::invalid);
  CHECK(submit({.id = 2, .account = "a", .min_runtime = -1s}) == error_code::invalid);
  CHECK(submit({.id = 2, .account = "a", .min_runtime = 9h}) == error_code::refused);
  CHECK(scheduler.submit(-1s, {.id = 2, .account = "a"}).code == error_code::invalid);
  CHECK(scheduler.cancel(9h, 2).code == error_code::unknown);
  CHECK(scheduler.released(9h, {1, 2}, outcome::completed).code == error_code::stale);
  CHECK(scheduler.released(never, {1, 1}, outcome::completed).code == error_code::invalid);
  CHECK(scheduler.drain(9h, 1).code == error_code::unknown);
  CHECK(scheduler.fail(9h, 0, 0b10000).code == error_code::unknown);
  CHECK(scheduler.restore(9h, 0).code == error_code::duplicate);
  CHECK(scheduler.demand(9h, "chat", -1).code == error_code::invalid);
  CHECK(mentions(scheduler.demand(9h, "caht", 1).message, "did you mean \"chat\"?"));

  CHECK(scheduler.view().now() == 0s);
  CHECK(scheduler.view().accounts().size() == 2);
  CHECK(scheduler.next_wakeup() == wakeup);
  CHECK(decide(scheduler, 0s).empty());
}

TEST_CASE("stale event: an old release is an error, and the new run keeps its GPUs") {
  auto scheduler = one_node(1);
  REQUIRE(scheduler.submit(0s, {.id = 7}));
  REQUIRE(decide(scheduler, 0s).at(0).run == run_id{7, 1});
  REQUIRE(scheduler.released(1h, {7, 1}, outcome::preempted));
  REQUIRE(decide(scheduler, 1h).at(0).run == run_id{7, 2});
  CHECK(scheduler.released(2h, {7, 1}, outcome::preempted).code == error_code::stale);
  CHECK(scheduler.view().free_gpus() == 0);
}

TEST_CASE("rounding: the charge is the same however often events come") {
  const duration gap = GENERATE(duration{7s}, duration{24h});
  auto scheduler = one_node(1);
  REQUIRE(scheduler.submit(0s, {.id = 1}));
  for (instant now{}; now < 168h; now += gap) {
    static_cast<void>(scheduler.set_idle(now, {1, 1}, false));
    static_cast<void>(scheduler.decide(now));
  }
  REQUIRE(scheduler.released(168h, {1, 1}, outcome::completed));
  CHECK(used(scheduler) == 168 * gpu_hour);
}

TEST_CASE("clock steps back: nothing is charged twice") {
  auto scheduler = one_node(1);
  REQUIRE(scheduler.submit(100s, {.id = 1}));
  for (const instant now : {100s, 40s, 110s}) static_cast<void>(scheduler.decide(now));
  CHECK(used(scheduler) == gpu_hour / 360);
}

TEST_CASE("a host's epoch can be 1970") {
  const instant now = 1'800'000'000s;
  auto scheduler = one_node(1);
  REQUIRE(scheduler.submit(now, {.id = 1}));
  CHECK(decide(scheduler, now).at(0).until == now + 1h);
  CHECK(scheduler.next_wakeup() == now + 1h);
  static_cast<void>(scheduler.decide(now + 10 * 24h));
  CHECK(used(scheduler) == 168 * gpu_hour);
}

TEST_CASE("cancelled winner: the block is free again, and victims keep their age") {
  auto scheduler = one_node(2);
  REQUIRE(scheduler.submit(0s, {.id = 1, .account = "a", .gpus = 2}));
  decide(scheduler, 0s);
  REQUIRE(scheduler.submit(1min, {.id = 2, .account = "a", .gpus = 2}));
  REQUIRE(scheduler.submit(2h, {.id = 3, .account = "b", .gpus = 2}));
  REQUIRE(decide(scheduler, 2h).at(0).what == action::preempt);
  REQUIRE(scheduler.cancel(2h + 10s, 3));
  REQUIRE(scheduler.released(2h + 1min, {1, 1}, outcome::preempted));
  CHECK(decide(scheduler, 2h + 1min).at(0).run == run_id{1, 2});
}

TEST_CASE("a cancelled run gets notice despite its protection, and does not come back") {
  auto scheduler = one_node(1);
  REQUIRE(scheduler.submit(0s, {.id = 1}));
  decide(scheduler, 0s);
  REQUIRE(scheduler.cancel(1min, 1));
  CHECK(scheduler.cancel(1min, 1).code == error_code::duplicate);
  CHECK(decide(scheduler, 1min).at(0).why == cause::cancelled);
  REQUIRE(scheduler.released(2min, {1, 1}, outcome::preempted));
  CHECK(decide(scheduler, 2min).empty());
  CHECK_FALSE(scheduler.explain(1));
  CHECK(scheduler.next_wakeup() == never);
}

TEST_CASE("lost GPU: the next job starts only after the release, on healthy consecutive GPUs") {
  auto scheduler = one_node(4);
  REQUIRE(scheduler.submit(0s, {.id = 1, .gpus = 4}));
  decide(scheduler, 0s);
  REQUIRE(scheduler.fail(1min, 0, 0b0001));
  REQUIRE(scheduler.submit(1min, {.id = 2, .gpus = 3}));
  const std::vector<decision> first = decide(scheduler, 1min);
  REQUIRE(first.size() == 1);
  CHECK(first[0].why == cause::failure);
  REQUIRE(scheduler.released(2min, {1, 1}, outcome::lost));
  CHECK(decide(scheduler, 2min).at(0).gpus == block{{0, 0b1110}});
}

TEST_CASE("a run that never started is refunded and keeps its turn") {
  auto scheduler = one_node(1);
  REQUIRE(scheduler.submit(0s, {.id = 1, .resumable = false}));
  REQUIRE(scheduler.submit(0s, {.id = 2}));
  decide(scheduler, 0s);
  REQUIRE(scheduler.released(90min, {1, 1}, outcome::never_started));
  CHECK(used(scheduler) == 0);
  CHECK(decide(scheduler, 90min).at(0).run == run_id{1, 2});
}

TEST_CASE("GPUs not released after the grace stay held, and their waiter is placed again") {
  auto scheduler = one_node(2);
  for (const job_id id : {1U, 2U}) REQUIRE(scheduler.submit(0s, {.id = id, .min_runtime = 0h}));
  decide(scheduler, 0s);
  REQUIRE(scheduler.submit(1h, {.id = 3}));
  const decision first = decide(scheduler, 1h).at(0);
  CHECK(decide(scheduler, first.until).empty());
  const decision second = decide(scheduler, scheduler.next_wakeup()).at(0);
  CHECK(second.run.job != first.run.job);
  REQUIRE(scheduler.released(1h + 6min, second.run, outcome::preempted));
  CHECK(decide(scheduler, 1h + 6min).at(0).gpus == second.gpus);
}

TEST_CASE("an idle run yields first") {
  const job_id idle = GENERATE(1U, 2U);
  auto scheduler = one_node(2);
  for (const job_id id : {1U, 2U}) REQUIRE(scheduler.submit(0s, {.id = id, .account = "a"}));
  decide(scheduler, 0s);
  REQUIRE(scheduler.set_idle(1h, {idle, 1}, true));
  REQUIRE(scheduler.submit(2h, {.id = 3, .account = "b"}));
  CHECK(decide(scheduler, 2h).at(0).run.job == idle);
}

TEST_CASE("lost history: a saved copy remembers use, and decides as the original") {
  auto scheduler = one_node(1);
  instant now{};
  for (const job_id id : {1U, 2U}) {
    REQUIRE(scheduler.submit(now, {.id = id, .account = id == 1 ? "a" : "b"}));
    decide(scheduler, now);
    now += id == 1 ? 100h : 10h;
    REQUIRE(scheduler.released(now, {id, 1}, outcome::completed));
  }
  auto restored = scheduler;
  const auto next = [now](auto& either) {
    REQUIRE(either.submit(now, {.id = 3, .account = "a"}));
    REQUIRE(either.submit(now, {.id = 4, .account = "b"}));
    return decide(either, now);
  };
  const std::vector<decision> expected = next(scheduler);
  CHECK(expected.at(0).run.job == 4);
  CHECK(next(restored) == expected);
}

TEST_CASE("budgets change while jobs run, and use and promises survive") {
  auto scheduler = one_node(1, {.budgets = {{"a", 1}, {"b", 0}}});
  REQUIRE(scheduler.submit(0s, {.id = 1, .account = "a", .min_runtime = 4h}));
  REQUIRE(scheduler.submit(0s, {.id = 2, .account = "b"}));
  decide(scheduler, 0s);

  const budgets too_much{{"a", 70_percent}, {"b", 70_percent}, {"typo", 1}};
  CHECK(mentions(message_of<config_error>([&] { scheduler.reconfigure(1h, too_much); }), "140%"));
  CHECK(scheduler.submit(0s, {.id = 3, .account = "typo"}).code == error_code::unknown);

  scheduler.reconfigure(1h, budgets{{"b", 1}, {"c", 1}});
  CHECK(decide(scheduler, 1h).empty());
  const standing holder = scheduler.explain(1).value().standings.at(0);
  CHECK((near(holder.share, 0) && near(holder.used_gpu_hours, 1) &&
         near(holder.promised_gpu_hours, 3)));
  CHECK(scheduler.submit(1h, {.id = 3, .account = "a"}).code == error_code::unknown);
  CHECK(scheduler.submit(1h, {.id = 3, .account = "c"}));
  CHECK(decide(scheduler, 4h).at(0).run == run_id{1, 1});
}

}  // namespace
}  // namespace allot::test
