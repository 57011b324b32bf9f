#include <allot/presets/fair_share.hpp>
#include <allot/sim/simulator.hpp>

#include "support/catch.hpp"

namespace allot::test {
namespace {

/// Two accounts each queue four 2-GPU jobs of three hours on two 4-GPU nodes.
template <class... Policies>
sim::schedule replay_with(const Policies&... policies) {
  sim::workload<> load;
  for (const char* account : {"a", "b"}) {
    for (int count = 0; count < 4; ++count)
      load.jobs.push_back({"", 0s, 3h, {.account = account, .gpus = 2}});
  }
  sim::schedule done = sim::simulate(make_scheduler(cluster::uniform(2, 4), policies...), load);
  const auto completed = [](const sim::row& run) { return run.outcome == sim::ending::completed; };
  const auto finished =
      static_cast<std::size_t>(std::count_if(done.runs.begin(), done.runs.end(), completed));
  CHECK(finished + done.rejections.size() == 8);
  return done;
}

TEST_CASE("with no policy, jobs run in order of arrival") {
  const sim::schedule done = replay_with();
  CHECK((done.runs.at(3).owner == 3 && done.end == 6h));
}

TEST_CASE("budgets work with only fair share") {
  CHECK(replay_with(bundle{budgets{{"a", 1}}, fair_share{}}).rejections.size() == 4);
}

TEST_CASE("fair share works alone, and brings the ledger that it needs") {
  CHECK(replay_with(fair_share{}).runs.at(1).owner == 4);
  CHECK(replay_with(fair_share{}, run_to_completion{}).runs.at(1).owner == 4);
}

TEST_CASE("the time-slice contract works alone") {
  CHECK(replay_with(time_slice{}).runs.at(4).start == 1h);
}

TEST_CASE("contiguous placement works alone") {
  const sim::schedule done = replay_with(contiguous{});
  CHECK(done.gpus(done.runs.at(1)) == block{{0, 0b1100}});
}

TEST_CASE("realtime allocation works alone") {
  auto scheduler =
      make_scheduler(cluster::uniform(1, 4), realtime_elastic{{{.name = "chat", .headroom = 0}}});
  REQUIRE(scheduler.demand(0s, "chat", 3));
  CHECK(scheduler.decide(0s).size() == 3);
  REQUIRE(scheduler.demand(1h, "chat", 1));
  const auto decisions = scheduler.decide(1h);
  REQUIRE(decisions.size() == 2);
  CHECK((decisions[0].is_replica() && decisions[0].what == action::preempt));
}

TEST_CASE("policies compose in any order") {
  const sim::schedule done =
      replay_with(time_slice{}, realtime_elastic{{{.name = "idle", .account = "c"}}}, contiguous{},
                  fair_share{}, budgets{});
  CHECK(done.runs.at(1).owner == 4);
  const sim::schedule reversed =
      replay_with(fair_share{}, budgets{}, realtime_elastic{{{.name = "idle", .account = "c"}}});
  CHECK(reversed.runs.at(1).owner == 4);
}

}  // namespace
}  // namespace allot::test
