#include <allot/presets/fair_share.hpp>

#include "support/catch.hpp"

namespace allot::test {
namespace {

/// A user's rules, written with no knowledge of claims.
struct site_rules {
  using roles = allot::roles<role::gate, role::observer<event::started>>;

  int gpus_per_user = 1000;
  /// The job about which the gate throws, and the one about which the observer does.
  job_id bad_to_ask = 1000;
  job_id bad_to_tell = 1000;

  [[nodiscard]] std::optional<refusal> refuse(const facts& view, const job_record& job) const {
    if (job.id == bad_to_ask) throw std::runtime_error{"the gate broke"};
    int total = job.size.gpus;
    view.each_run([&](const run_record& run) {
      if (run.job != job.handle && view[run.job].user == job.user) total += run.width;
    });
    if (total <= gpus_per_user || view.user(job).empty()) return std::nullopt;
    return refusal{.rule = "GPUs for one user"};
  }

  void observe(const event::started& what, no_state& /*own*/, const facts& /*view*/) const {
    if (what.job.id == bad_to_tell) throw std::runtime_error{"the observer broke"};
  }
};

auto site(int nodes, int gpus, site_rules rules = {}) {
  return make_scheduler(cluster::uniform(nodes, gpus), presets::fair_share(), rules);
}

std::vector<job_id> jobs_in(std::span<const decision> decisions, action what) {
  std::vector<job_id> ids;
  for (const decision& next : decisions) {
    if (next.what == what) ids.push_back(next.run.job);
  }
  return ids;
}

using ids = std::vector<job_id>;

TEST_CASE("a host that is a little late keeps the hand-over") {
  const duration late = GENERATE(as<duration>{}, 3ms, 50s);
  auto scheduler = site(1, 2);
  REQUIRE(scheduler.submit(0s, {.id = 1, .account = "a"}));
  REQUIRE(scheduler.submit(0s, {.id = 2, .account = "a"}));
  REQUIRE(scheduler.decide(0s).size() == 2);
  REQUIRE(scheduler.submit(2h, {.id = 3, .account = "b", .gpus = 2}));
  REQUIRE(jobs_in(scheduler.decide(2h), action::preempt).size() == 2);
  REQUIRE(scheduler.released(2h + 1s, {1, 1}, outcome::preempted));
  CHECK(scheduler.decide(2h + 1s).empty());
  CHECK(scheduler.decide(2h + 5min + 1ms).empty());
  REQUIRE(scheduler.released(2h + 5min + late, {2, 1}, outcome::preempted));
  CHECK(jobs_in(scheduler.decide(2h + 5min + late), action::start) == ids{3});
}

TEST_CASE("a late hand-over starts even where it only just fitted before a reservation") {
  auto scheduler = site(1, 2);
  REQUIRE(scheduler.submit(0s, {.id = 1, .account = "a", .min_runtime = 1h}));
  REQUIRE(scheduler.submit(0s, {.id = 2, .account = "a", .min_runtime = 0h}));
  REQUIRE(scheduler.decide(0s).size() == 2);
  REQUIRE(scheduler.submit(1min, {.id = 3, .account = "b", .gpus = 2}));
  REQUIRE(scheduler.decide(1min).empty());
  REQUIRE(scheduler.submit(45min, {.id = 4, .account = "c", .min_runtime = 10min}));
  REQUIRE(jobs_in(scheduler.decide(45min), action::preempt) == ids{2});
  REQUIRE(scheduler.released(50min + 2s, {2, 1}, outcome::preempted));
  CHECK(jobs_in(scheduler.decide(50min + 2s), action::start) == ids{4});
}

TEST_CASE("a gate sees the hand-overs that are pending, so no victim is needless") {
  auto scheduler = site(2, 8, {.gpus_per_user = 8});
  for (job_id id = 0; id < 16; ++id) REQUIRE(scheduler.submit(0s, {.id = id, .min_runtime = 0h}));
  REQUIRE(scheduler.decide(0s).size() == 16);
  for (job_id id = 16; id < 20; ++id) {
    REQUIRE(scheduler.submit(1h, {.id = id, .user = "ann", .gpus = 8}));
  }
  CHECK(jobs_in(scheduler.decide(1h), action::preempt).size() == 8);
}

TEST_CASE("under a gate there is no latest start, and a refused job gives up its reservation") {
  auto scheduler = site(2, 4, {.gpus_per_user = 4});
  REQUIRE(scheduler.submit(0s, {.id = 1, .account = "a", .gpus = 3, .min_runtime = 4h}));
  REQUIRE(scheduler.submit(0s, {.id = 2, .account = "a", .gpus = 3, .min_runtime = 8h}));
  REQUIRE(scheduler.decide(0s).size() == 2);
  REQUIRE(scheduler.submit(1min, {.id = 3, .account = "b", .user = "ann", .gpus = 4}));
  REQUIRE(scheduler.decide(1min).empty());
  CHECK(scheduler.explain(3).value().why == cause::reservation);
  CHECK_FALSE(scheduler.explain(3).value().latest_start);

  REQUIRE(scheduler.submit(2min, {.id = 4, .account = "b", .user = "ann"}));
  REQUIRE(jobs_in(scheduler.decide(2min), action::start) == ids{4});
  REQUIRE(scheduler.submit(3min, {.id = 5, .account = "a", .min_runtime = 8h}));
  CHECK(jobs_in(scheduler.decide(3min), action::start) == ids{5});
  CHECK(scheduler.explain(3).value().why == cause::rule);
}

/// Notes which jobs lead their shapes when a run starts.
struct leader_watch {
  using roles = allot::roles<role::observer<event::started>>;
  using state = ids;

  static void observe(const event::started& what, state& own, const facts& view) {
    own.clear();
    view.each_first_of(what.job.account, [&](const job_record& job) { own.push_back(job.id); });
  }
};

TEST_CASE("a job that a gate refuses still leads its shape in the middle of a decision") {
  auto scheduler = make_scheduler(cluster::uniform(1, 1), presets::fair_share(),
                                  site_rules{.gpus_per_user = 0}, leader_watch{});
  for (job_id id = 1; id <= 4; ++id) {
    REQUIRE(scheduler.submit(0s, {.id = id, .user = id <= 2 ? "ann" : ""}));
  }
  REQUIRE(jobs_in(scheduler.decide(0s), action::start) == ids{3});
  const auto view = scheduler.view();
  CHECK(state_of<leader_watch>(view) == ids{1});
}

TEST_CASE("what was decided before a hook threw is delivered by the next call") {
  const bool saved = GENERATE(false, true);
  auto scheduler = site(1, 4, {.bad_to_ask = 2});
  REQUIRE(scheduler.submit(0s, {.id = 1}));
  REQUIRE(scheduler.submit(0s, {.id = 2}));
  CHECK_THROWS_AS(scheduler.decide(0s), std::runtime_error);
  if (saved) REQUIRE(scheduler.load(scheduler.snapshot()));
  CHECK(scheduler.next_wakeup() == 0s);
  CHECK(jobs_in(scheduler.decide(0s), action::start) == ids{1});
  CHECK(scheduler.view().held_gpus() == 1);
}

TEST_CASE("an observer that throws loses no start, and leaves the books whole") {
  auto scheduler = site(1, 4, {.bad_to_tell = 1});
  REQUIRE(scheduler.submit(0s, {.id = 1}));
  REQUIRE(scheduler.submit(0s, {.id = 2}));
  CHECK_THROWS_AS(scheduler.decide(0s), std::runtime_error);
  CHECK(jobs_in(scheduler.decide(0s), action::start) == ids{1, 2});
  REQUIRE(scheduler.released(1h, {1, 1}, outcome::completed));
  REQUIRE(scheduler.released(1h, {2, 1}, outcome::completed));
  const auto view = scheduler.view();
  CHECK(view.held_gpus() == 0);
  CHECK(ledger::standing(view, account_id::root) == 2 * gpu_hour);
}

TEST_CASE("a snapshot keeps a time limit's protection") {
  auto scheduler = site(1, 1);
  REQUIRE(scheduler.submit(0s, {.id = 1, .resumable = false, .time_limit = 30h}));
  auto restored = site(1, 1);
  REQUIRE(restored.load(scheduler.snapshot()));
  CHECK(restored.decide(0s).front().until == 30h);
}

}  // namespace
}  // namespace allot::test
