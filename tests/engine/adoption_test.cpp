#include <allot/presets/fair_share.hpp>

#include "support/catch.hpp"

namespace allot::test {
namespace {

/// A node of cost 1 and one of cost 2, each with 4 GPUs.
auto two_nodes(const presets::options& options = {}) {
  return make_scheduler(cluster{{{.gpus = 4, .name = "n0"}, {.gpus = 4, .name = "n1", .cost = 2}}},
                        presets::fair_share(options));
}

std::pair<double, double> used_and_promised(const auto& scheduler, std::string_view name) {
  const auto view = scheduler.view();
  const usage_ledger& books = state_of<ledger>(view).books;
  const account_id account = view.accounts().find(name).value();
  return {to_gpu_hours(books.used(account, view.now())),
          to_gpu_hours(books.promised(account, view.now()))};
}

const block both_nodes{{0, 0b1111}, {1, 0b1111}};

TEST_CASE("an adopted run is charged and protected from when it was funded") {
  auto scheduler = two_nodes();
  const job<> request{.id = 1, .account = "a", .gpus = 8, .min_runtime = 4h};
  const job_past past{.since = 5h, .attempts = 3, .run = found_run{both_nodes, 6h, 7h}};
  REQUIRE(scheduler.adopt(10h, request, past));
  CHECK(scheduler.adopt(10h, request, past).code == error_code::duplicate);
  CHECK(used_and_promised(scheduler, "a") == std::pair{36.0, 12.0});

  REQUIRE(scheduler.submit(10h, {.id = 2, .account = "b"}));
  CHECK(scheduler.decide(11h - 1ms).empty());
  CHECK(scheduler.decide(11h)[0].run == run_id{1, 3});
  REQUIRE(scheduler.released(11h, {1, 3}, outcome::preempted));
  CHECK(used_and_promised(scheduler, "a").first == 48);
  CHECK(scheduler.view().find(1)->since == 5h);
}

TEST_CASE("an adopted job that waits keeps its age and its attempts") {
  auto scheduler = two_nodes();
  REQUIRE(scheduler.submit(9h, {.id = 1, .gpus = 8}));
  REQUIRE(scheduler.adopt(10h, {.id = 2, .gpus = 8}, {.since = 1h, .attempts = 2}));
  CHECK(scheduler.decide(10h)[0].run == run_id{2, 3});
  CHECK(scheduler.adopt(10h, {.id = 3, .gpus = 9}, {}).code == error_code::too_large);
}

TEST_CASE("a run is adopted whatever the rules say, but not on GPUs that cannot be its own") {
  auto scheduler = two_nodes({.budgets = {{"a", 1}}});
  const auto adopt = [&](job_id id, const block& gpus) {
    return scheduler.adopt(1h, {.id = id, .account = "gone", .gpus = 2, .min_runtime = 99h},
                           {.run = found_run{gpus}});
  };
  CHECK(adopt(1, {{0, 0b0101}}).ok());
  CHECK(mentions(adopt(2, {{0, 0b0110}}).message, "that job 1 holds"));
  CHECK(mentions(adopt(2, {{0, 0b0010}}).message, "asks for 2 GPUs, but is on 1"));
  CHECK(adopt(2, {{2, 0b0011}}).code == error_code::unknown);
  CHECK(scheduler.view().find(2) == nullptr);
}

TEST_CASE("a run adopted with notice gets no second one, and its GPUs are handed over") {
  auto scheduler = two_nodes();
  REQUIRE(scheduler.adopt(1h, {.id = 1, .account = "a", .gpus = 8},
                          {.run = found_run{both_nodes, 0h, 30min, 62min}}));
  REQUIRE(scheduler.submit(1h, {.id = 2, .account = "b", .gpus = 8}));
  CHECK(scheduler.decide(1h).empty());
  CHECK(scheduler.explain(2).value().why == cause::hand_over);
  REQUIRE(scheduler.released(61min, {1, 1}, outcome::preempted));
  CHECK(scheduler.decide(61min)[0].run == run_id{2, 1});
}

TEST_CASE("an adopted replica counts towards its service") {
  auto scheduler = two_nodes({.realtime = {{{.name = "chat", .headroom = 0}}}});
  REQUIRE(scheduler.adopt_replica(1h, {first_service_id, 7}, {{{0, 0b0001}}}));
  CHECK(scheduler.adopt_replica(1h, {first_service_id, 7}, {{{0, 0b0010}}}).code ==
        error_code::duplicate);
  CHECK(scheduler.adopt_replica(1h, {first_service_id + 1, 1}, {{{0, 0b0010}}}).code ==
        error_code::unknown);
  REQUIRE(scheduler.demand(1h, "chat", 2));
  const auto decisions = scheduler.decide(1h);
  REQUIRE(decisions.size() == 1);
  CHECK(decisions[0].run == run_id{first_service_id, 8});
}

TEST_CASE("corrected runs can trade places, and are charged where they really are") {
  auto scheduler = two_nodes();
  REQUIRE(scheduler.submit(0h, {.id = 1, .account = "a", .gpus = 4, .min_runtime = 2h}));
  REQUIRE(scheduler.submit(0h, {.id = 2, .account = "b", .gpus = 4, .min_runtime = 2h}));
  REQUIRE(scheduler.decide(0h).size() == 2);
  const std::vector<placement> traded{{{1, 1}, {{1, 0b1111}}}, {{2, 1}, {{0, 0b1111}}}};
  CHECK(scheduler.relocate(1h, std::span{traded}.first(1)).code == error_code::invalid);
  REQUIRE(scheduler.relocate(1h, traded));
  CHECK(used_and_promised(scheduler, "a") == std::pair{8.0, 8.0});
  CHECK(used_and_promised(scheduler, "b") == std::pair{4.0, 4.0});
  REQUIRE(scheduler.released(90min, {1, 1}, outcome::never_started));
  CHECK(used_and_promised(scheduler, "a") == std::pair{0.0, 0.0});
  CHECK(scheduler.view().free_on(1) == 0b1111);
}

TEST_CASE("seeded use ranks its account, and leaves the window on time") {
  auto scheduler = two_nodes({.budgets = {{"a/*", 1}, {"b", 1}}});
  const instant now = 1000h;
  REQUIRE(scheduler.seed_usage(now, {"a", now - 178h, now - 158h, 3, "u1"}));
  CHECK(used_and_promised(scheduler, "a/u1").first == 30);
  CHECK(scheduler.seed_usage(now, {"b", 2h, 1h}).code == error_code::invalid);
  REQUIRE(scheduler.submit(now, {.id = 1, .account = "a", .user = "u2", .gpus = 8}));
  REQUIRE(scheduler.submit(now, {.id = 2, .account = "b", .gpus = 8, .min_runtime = 8h}));
  CHECK(scheduler.decide(now)[0].run.job == 2);
  static_cast<void>(scheduler.decide(now + 4h));
  CHECK(used_and_promised(scheduler, "a").first == 18);
}

TEST_CASE("exported use and adopted runs rebuild the ledger") {
  auto first = two_nodes();
  REQUIRE(first.submit(0h, {.id = 1, .account = "a/x", .gpus = 3}));
  REQUIRE(first.submit(0h, {.id = 2, .account = "a/y", .gpus = 2}));
  const block kept = first.decide(20min)[1].gpus;
  REQUIRE(first.released(210min, {1, 1}, outcome::completed));

  auto second = two_nodes();
  for (const past_use& use : ledger::past_usage(first.view()))
    REQUIRE(second.seed_usage(210min, use));
  REQUIRE(second.adopt(210min, {.id = 2, .account = "a/y", .gpus = 2},
                       {.run = found_run{kept, 20min, 20min}}));
  for (const char* name : {"a", "a/x", "a/y"}) {
    CHECK(used_and_promised(second, name) == used_and_promised(first, name));
  }
  CHECK(used_and_promised(second, "a/x").first == 9.5);
}

TEST_CASE("nodes come and go, and the others keep their numbers") {
  auto scheduler = two_nodes();
  CHECK(scheduler.submit(0h, {.id = 1, .gpus = 16}).code == error_code::too_large);
  REQUIRE(scheduler.add_node(0h, {.gpus = 8, .name = "n2"}));
  CHECK(scheduler.add_node(0h, {.gpus = 8, .name = "n2"}).code == error_code::duplicate);
  CHECK(mentions(scheduler.add_node(0h, {.gpus = 65}).message, "1 to 64 GPUs"));
  REQUIRE(scheduler.submit(0h, {.id = 1, .gpus = 16}));
  REQUIRE(scheduler.decide(0h).size() == 1);

  CHECK(scheduler.remove_node(1h, 0).code == error_code::refused);
  REQUIRE(scheduler.released(1h, {1, 1}, outcome::completed));
  REQUIRE(scheduler.remove_node(1h, 0));
  CHECK(mentions(scheduler.restore(1h, 0).message, "node 0 was removed"));
  CHECK(scheduler.submit(1h, {.id = 2, .gpus = 16}).code == error_code::too_large);
  REQUIRE(scheduler.submit(1h, {.id = 2, .gpus = 12}));
  CHECK(scheduler.decide(1h)[0].gpus == block{{1, 0b1111}, {2, 0b11111111}});
}

TEST_CASE("a node that a service's minimum needs cannot be removed") {
  auto scheduler = two_nodes({.realtime = {{{.name = "chat", .min_gpus = 6}}}});
  CHECK(mentions(scheduler.remove_node(0h, 0).message, "min_gpus"));
  CHECK(scheduler.view().healthy_gpus() == 8);
}

TEST_CASE("one forward run gives every waiting job its turn, its cause and its start") {
  auto scheduler = two_nodes();
  for (job_id id = 1; id <= 4; ++id) {
    REQUIRE(scheduler.submit(
        0h, {.id = id, .gpus = 8, .priority = id == 4 ? 2.0 : 1.0, .min_runtime = 2h}));
  }
  REQUIRE(scheduler.decide(0h).size() == 1);
  const std::vector<waiting_job> lines = scheduler.waiting(true);
  REQUIRE(lines.size() == 3);
  for (job_id id = 1; id <= 3; ++id) {
    const explanation told = scheduler.explain(id).value();
    CHECK((lines[id - 1].job == id && lines[id - 1].why == told.why));
    CHECK(lines[id - 1].expected_start == 2h * id);
  }
  CHECK_FALSE(scheduler.waiting()[0].expected_start);
  REQUIRE(scheduler.drain(1h, 0));
  CHECK_FALSE(scheduler.waiting(true)[0].expected_start);
}

}  // namespace
}  // namespace allot::test
