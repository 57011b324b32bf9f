#include <allot/version.hpp>

#include "support/by_hand.hpp"

namespace allot::test {
namespace {

static_assert(ALLOT_VERSION >= 200);

struct first_fields {
  int size = 0;

  void persist(auto& archive) { archive(size); }
};

/// As the manual says to add a field.
struct second_fields {
  static constexpr snapshot_section section{"fields", 2};

  int size = 0;
  int disk = 0;

  void persist(auto& archive) {
    archive(size);
    if (archive.version() >= 2) archive(disk);
  }
};

/// It forgets to raise the version, and perhaps to guard the field.
template <bool Guards>
struct careless_fields {
  int size = 0;
  int disk = 0;

  void persist(auto& archive) {
    archive(size);
    if (!Guards || archive.version() >= 2) archive(disk);
  }
};

template <class Data>
auto holding(Data data) {
  auto scheduler = make_scheduler<Data>(cluster::uniform(1, 1));
  REQUIRE(scheduler.submit(0s, {.id = 1, .data = data}));
  return scheduler;
}

TEST_CASE("a job's data has a version of its own, and a slip with it is not silent") {
  auto newer = holding(second_fields{});
  const auto data = [&] { return newer.view().data(*newer.view().find(1)); };
  REQUIRE(newer.load(holding(second_fields{7, 512}).snapshot()));
  CHECK(data().disk == 512);
  REQUIRE(newer.load(holding(first_fields{9}).snapshot()));
  CHECK(data().size == 9);
  CHECK(data().disk == 0);
  CHECK(newer.warnings().empty());

  CHECK(mentions(holding(first_fields{}).load(newer.snapshot()).message,
                 "data has the newer version 2"));
  CHECK(mentions(holding(careless_fields<false>{}).load(holding(first_fields{}).snapshot()).message,
                 "needs a higher version"));
  CHECK(mentions(holding(careless_fields<true>{}).warnings().at(0), "has no `section`"));
}

TEST_CASE("policies that are new take over the runs and bookings of a snapshot") {
  auto plain = make_scheduler(cluster::uniform(2, 8));
  REQUIRE(plain.book(0h, {.length = 9h, .nodes = {1}, .account = "b"}));
  REQUIRE(plain.submit(0h, {.id = 1, .account = "a", .gpus = 8, .min_runtime = 4h}));
  REQUIRE(plain.submit(0h, {.id = 2, .account = "b", .gpus = 2, .min_runtime = 4h}));
  REQUIRE(plain.decide(0h).size() == 2);
  REQUIRE(plain.submit(1h, {.id = 3, .account = "c", .gpus = 8}));

  auto scheduler = on_nodes(1);
  CHECK(mentions(scheduler.load(plain.snapshot()).message, "`migrate` makes it afresh"));
  migration changed;
  REQUIRE(scheduler.migrate(plain.snapshot(), changed));
  CHECK(std::ranges::count(changed.made_afresh, "allot.ledger") == 1);
  CHECK(changed.dropped.empty());
  CHECK(standing_of(scheduler, "a") == 32);
  CHECK(standing_of(scheduler, "b") == 9 * 8);
  REQUIRE(scheduler.released(2h, {1, 1}, outcome::completed));
  CHECK(scheduler.decide(2h)[0].run.job == 3);
  REQUIRE(scheduler.decide(3h).empty());
  CHECK(standing_of(scheduler, "a") == 16);
}

TEST_CASE("what dropped policies tended is let go, and no job is lost") {
  auto before = on_nodes(1, {.realtime = {{{.name = "chat", .min_gpus = 1}}}});
  REQUIRE(before.submit(0h, {.id = 1, .account = "a", .gpus = 6}));
  REQUIRE(before.decide(0h).size() == 2);
  REQUIRE(before.submit(1min, {.id = 2, .account = "b", .gpus = 2}));
  REQUIRE(before.decide(1min).empty());
  REQUIRE(before.view().find(2)->has_claim());

  auto plain = make_scheduler(cluster::uniform(1, 1));
  migration changed;
  REQUIRE(plain.migrate(before.snapshot(), changed));
  CHECK(std::ranges::count(changed.dropped, "allot.realtime_elastic") == 1);
  CHECK(!plain.view().find(2)->has_claim());
  const decision notice = plain.decide(2min)[0];
  CHECK(notice.is_replica());
  REQUIRE(plain.released(2min, notice.run, outcome::preempted));
  CHECK(plain.decide(2min)[0].run.job == 2);
}

TEST_CASE("decisions are numbered through a snapshot, and a notice says for whom it makes room") {
  auto before = on_nodes(1);
  REQUIRE(before.submit(0h, {.id = 1, .account = "a", .gpus = 8}));
  CHECK(before.decide(0h)[0].sequence == 1);
  auto scheduler = on_nodes(1);
  REQUIRE(scheduler.load(before.snapshot()));
  REQUIRE(scheduler.submit(2h, {.id = 2, .account = "b"}));
  const decision notice = scheduler.decide(2h)[0];
  CHECK(notice.sequence == 2);
  CHECK(notice.for_job == 2U);
}

}  // namespace
}  // namespace allot::test
