#include "support/by_hand.hpp"
#include "support/trial.hpp"

namespace allot::test {
namespace {

TEST_CASE("booked nodes work until the grace, and are clear in time") {
  trial given{1, 8};
  given.load.checkpoint = default_grace;
  given.load.bookings = {{.at = 10h, .length = 2h, .nodes = {0}}};
  given.add({.name = "long", .gpus = 4});
  given.add({.name = "too long", .submit = 7h, .min_runtime = 3h});
  given.add({.name = "in time", .submit = 7h, .min_runtime = 2h});
  given.run(13h);
  CHECK(given.notice("long") == 10h - default_grace);
  CHECK(given.runs("long").at(0).why == cause::booking);
  CHECK(given.runs("long").at(1).start == 12h);
  CHECK(given.start("in time") == 7h);
  CHECK(given.start("too long") == 12h);
  const explanation why = given.why("too long", 8h);
  CHECK(why.why == cause::booking);
  CHECK(why.latest_start == 12h + default_grace);
  CHECK(why.expected_start == 12h);
  CHECK(mentions(why.summary, "booked for maintenance in 2h"));
}

TEST_CASE("a job that a booking would kill does not start in the week before it") {
  const std::string policy = GENERATE("fair-share", "horizon", "fair-horizon");
  trial given{1, 8};
  given.load.bookings = {{.at = 200h, .length = 2h, .nodes = {0}}};
  given.add({.name = "early", .length = 100h, .resumable = false, .estimate = 100h});
  given.add({.name = "late", .submit = 100h, .length = 150h, .resumable = false, .estimate = 150h});
  given.add(
      {.name = "limited", .submit = 100h, .length = 90h, .resumable = false, .time_limit = 99h});
  given.run(policy);
  CHECK(given.start("early") == 0h);
  CHECK(given.start("limited") == 100h);
  CHECK(given.start("late") == 202h);
  CHECK(given.figures.killed == 0);
}

TEST_CASE("under every scheduler, only the account and those below start in its booking") {
  const std::string policy = GENERATE("fair-share", "horizon", "fair-horizon", "fair-tree", "fifo",
                                      "backfill", "priority");
  CAPTURE(policy);
  trial given{1, 8};
  given.load.bookings = {{.at = 2h, .length = 4h, .nodes = {0}, .account = "b"}};
  given.add({.name = "before", .length = 1h, .account = "a", .estimate = 1h});
  given.add({.name = "other",
             .submit = 1h,
             .length = 3h,
             .account = "a",
             .min_runtime = 3h,
             .priority = 9,
             .estimate = 3h});
  given.add({.name = "own", .submit = 3h, .length = 1h, .account = "b/x"});
  given.run(policy);
  CHECK(given.start("before") == 0h);
  CHECK(given.start("own") == 3h);
  CHECK(given.start("other") == 6h);
}

TEST_CASE("an account uses its booked nodes first, and priority works inside them") {
  trial given{2, 8};
  given.load.bookings = {{.at = 1h, .length = 8h, .nodes = {1}, .account = "b"}};
  given.add({.name = "low", .submit = 1h, .gpus = 8, .account = "b"});
  given.add({.name = "outside", .submit = 1h, .gpus = 8, .account = "a", .min_runtime = 8h});
  given.add({.name = "high", .submit = 3h, .length = 1h, .gpus = 8, .account = "b", .priority = 2});
  given.run(5h);
  CHECK(given.gpus("low") == "8-15");
  CHECK(given.start("high") == 3h);
}

TEST_CASE(
    "booked time is charged once, used or not, and a full cap does not shut its account out") {
  const bool used = GENERATE(false, true);
  auto scheduler = on_nodes(2, {.budgets = {{"b", 1, 32}, {"b/x", 1}}});
  REQUIRE(scheduler.book(0h, {.at = 1h, .length = 4h, .nodes = {1}, .account = "b"}));
  if (used)
    REQUIRE(scheduler.submit(0h, {.id = 1, .account = "b/x", .gpus = 4, .min_runtime = 30min}));
  CHECK(scheduler.decide(0h).empty());
  CHECK(scheduler.decide(1h).size() == (used ? 1U : 0U));
  for (const instant now : {1h, 2h, 4h}) {
    CHECK(scheduler.decide(now).empty());
    CHECK(standing_of(scheduler, "b") == 32);
  }
  CHECK(scheduler.decide(5h).size() == (used ? 1U : 0U));
  CHECK(standing_of(scheduler, "b") == 32);
  CHECK(standing_of(scheduler, "b/x") == (used ? 16 : 0));
}

TEST_CASE("a wide job reserves behind a booking, so that daily ones do not starve it") {
  const std::string policy = GENERATE("fair-share", "fair-tree");
  trial given{2, 8};
  for (booking_id day = 1; day < 10; ++day)
    given.load.bookings.push_back({day, 24h * day, 1min, {0}});
  given.add(20,
            {.name = "long", .length = 30h, .account = "a", .resumable = false, .time_limit = 30h},
            12h);
  given.add(
      {.name = "wide", .submit = 25h, .length = 4h, .gpus = 16, .account = "b", .min_runtime = 4h});
  given.run(policy);
  CHECK(given.start("wide") == 54h);
}

TEST_CASE("narrow jobs do not starve a wide one inside their booking") {
  const std::string policy = GENERATE("fair-share", "fifo");
  trial given{1, 8};
  given.load.bookings = {{.length = 100h, .nodes = {0}, .account = "default"}};
  given.add(100, {.name = "narrow", .length = 2h, .min_runtime = 2h}, 1h);
  given.add({.name = "wide", .submit = 90min, .length = 1h, .gpus = 8, .priority = 9});
  given.run(policy);
  CHECK(given.start("wide") == 3h);
}

TEST_CASE("a short booking buys no long promise ahead of another account") {
  auto scheduler = on_nodes(1);
  REQUIRE(scheduler.book(0h, {.length = 1min, .nodes = {0}, .account = "sly"}));
  REQUIRE(scheduler.submit(
      0h, {.id = 1, .account = "sly", .gpus = 8, .resumable = false, .time_limit = 168h}));
  REQUIRE(scheduler.submit(0h, {.id = 2, .account = "other", .gpus = 8}));
  CHECK(scheduler.decide(0h).empty());
  CHECK(scheduler.decide(1min)[0].run.job == 2);
}

TEST_CASE("a job with default terms starts in a booking of half their length, though others wait") {
  trial given{1, 8};
  given.load.bookings = {{.at = 10h, .length = 4h, .nodes = {0}, .account = "b"}};
  given.add(16, {.name = "backlog", .account = "a"});
  given.add(
      {.name = "demo", .submit = 10h, .length = 3h, .gpus = 8, .account = "b", .resumable = false});
  given.run(15h);
  CHECK(given.start("demo") == 10h);
  CHECK(given.held("a", 14h) == 8);
}

TEST_CASE("what the host corrects inside a booking is still charged once") {
  auto scheduler = on_nodes(2);
  REQUIRE(scheduler.book(0h, {.length = 2h, .nodes = {0}, .account = "b"}));
  const found_run run{.gpus = {{GENERATE(0U, 1U), 0xff}}, .started = 0h, .funded = 0h};
  REQUIRE(scheduler.adopt(1h, {.id = 1, .account = "b", .gpus = 8}, {.run = run}));
  const std::array<placement, 1> inside{{{{1, 1}, {{0, 0xff}}}}};
  REQUIRE(scheduler.relocate(1h, inside));
  const outcome result = GENERATE(outcome::completed, outcome::never_started);
  REQUIRE(scheduler.released(90min, {1, 1}, result));
  CHECK(standing_of(scheduler, "b") == 16);
}

TEST_CASE("a cap counts of a booking only what shares a window with the job") {
  auto scheduler = on_nodes(2, {.budgets = {{"b", 1, 1400}}});
  if (GENERATE(true, false)) {
    REQUIRE(scheduler.book(144h, {.at = 144h, .length = 720h, .nodes = {0}, .account = "b"}));
  } else {
    REQUIRE(scheduler.seed_usage(144h, {"b", 0h, 100h, 8}));
    REQUIRE(scheduler.book(144h, {.at = 288h, .length = 100h, .nodes = {0}, .account = "b"}));
  }
  REQUIRE(scheduler.submit(144h, {.id = 1, .account = "b", .gpus = 8}));
  REQUIRE(scheduler.submit(144h, {.id = 2, .account = "b", .gpus = 8}));
  CHECK(scheduler.decide(144h).size() == 2);
}

TEST_CASE("a cancelled booking frees its nodes, and is charged for the time that it had") {
  auto scheduler = on_nodes(1);
  REQUIRE(scheduler.book(0h, {.id = 1, .length = 4h, .nodes = {0}, .account = "b"}));
  REQUIRE(scheduler.submit(0h, {.id = 1, .account = "a"}));
  REQUIRE(scheduler.decide(0h).empty());
  REQUIRE(scheduler.cancel_booking(1h, 1));
  CHECK(scheduler.decide(1h).size() == 1);
  CHECK(standing_of(scheduler, "b") == 8);
  CHECK(scheduler.cancel_booking(1h, 1).code == error_code::unknown);
}

TEST_CASE("a refused booking names its cause and changes nothing") {
  auto scheduler = on_nodes(2, {.budgets = {{"vision", 1, 100}}});
  REQUIRE(scheduler.submit(0h, {.id = 1, .account = "vision", .gpus = 8, .min_runtime = 4h}));
  REQUIRE(scheduler.decide(0h).size() == 1);
  REQUIRE(scheduler.book(0h, {.id = 1, .at = 5h, .length = 1h, .nodes = {0}}));
  const auto why = [&](const booking& wanted) {
    return refusal_of(scheduler, [&] { return scheduler.book(1h, wanted); });
  };
  CHECK(mentions(why({.at = 2h, .length = 30min, .nodes = {0}}),
                 "job 1 cannot have left; the earliest time that works is 4h5m"));
  CHECK(
      mentions(why({.at = 2h, .length = 1h, .nodes = {0}}), "the earliest time that works is 6h"));
  CHECK(mentions(why({.at = 0h, .length = 2h, .nodes = {1}}), "that has passed"));
  CHECK(mentions(why({.at = 2h, .length = 9h, .nodes = {1}, .account = "vision"}),
                 "72 GPU-hours in one window, beside 32"));
  CHECK(mentions(why({.at = 2h, .length = 1h, .nodes = {1}, .account = "vison"}),
                 "did you mean \"vision\""));
  CHECK(mentions(why({.at = 2h, .length = 1h, .nodes = {2}}), "there is no node 2"));
  CHECK(mentions(why({.at = 2h, .length = 1h}), "names no nodes"));
  CHECK(mentions(why({.at = 2h, .nodes = {1}}), "needs a length"));
  CHECK(mentions(why({.id = 1, .at = 9h, .length = 1h, .nodes = {1}}), "already here"));
  CHECK(scheduler.earliest_for(1h, {.at = 2h, .length = 1h, .nodes = {0}}) == 6h);
  // Each fits a window of its own.
  CHECK(scheduler.book(1h, {.id = 2, .at = 200h, .length = 12h, .nodes = {1}, .account = "vision"})
            .ok());
  CHECK(scheduler.book(1h, {.id = 3, .at = 368h, .length = 12h, .nodes = {1}, .account = "vision"})
            .ok());
}

TEST_CASE("another system's booking is a fact, but breaks no protection") {
  auto scheduler = on_nodes(1);
  REQUIRE(scheduler.submit(0h, {.id = 1, .min_runtime = 4h}));
  REQUIRE(scheduler.decide(0h).size() == 1);
  REQUIRE(scheduler.book(1h, {.id = 7, .at = 30min, .length = 8h, .nodes = {0}, .external = true}));
  REQUIRE(scheduler.submit(1h, {.id = 2}));
  CHECK(scheduler.decide(1h).empty());
  const auto decisions = scheduler.decide(4h);
  REQUIRE(decisions.size() == 1);
  CHECK(decisions[0].for_booking == 7U);
}

TEST_CASE("a host that restarts during a booking keeps its account's runs there") {
  auto scheduler = on_nodes(1);
  const found_run run{.gpus = {{0, 1}}, .started = 1h, .funded = 1h};
  REQUIRE(scheduler.adopt(3h, {.id = 1, .account = "b", .min_runtime = 1h}, {.run = run}));
  REQUIRE(
      scheduler.book(3h, {.at = 1h, .length = 8h, .nodes = {0}, .account = "b", .external = true}));
  CHECK(scheduler.decide(3h).empty());
  CHECK(standing_of(scheduler, "b") == 2 + 6 * 8);
}

TEST_CASE("a service moves off booked nodes with no gap") {
  const std::string policy = GENERATE("fair-share", "horizon", "fair-horizon", "fifo");
  const duration warmup = GENERATE(duration{0min}, duration{10min});
  CAPTURE(policy, warmup.count());
  trial given{2, 8};
  given.serve(
      {.name = "chat", .warmup = warmup, .forecast = forecast::exact, .curve = {{{0h, 3}}}});
  given.load.bookings = {{.at = 2h, .length = 1h, .nodes = {1}}};
  given.add({.name = "in the way", .submit = 1h, .length = 8h, .gpus = 8, .min_runtime = 8h});
  given.run(4h, policy);
  CHECK(near(given.figures.unmet_gpu_hours, 0));
  for (const sim::row& held : given.done.service_rows) {
    CHECK((given.done.gpus(held).on(1) == 0 || held.end <= 2h || held.start >= 3h));
  }
}

}  // namespace
}  // namespace allot::test
