#include <allot/sim/detail/replica_set.hpp>
#include <allot/sim/synthetic.hpp>
#include <set>

#include "support/trial.hpp"

namespace allot::test {
namespace {

TEST_CASE("the figures of a schedule worked by hand") {
  // a runs 0-2h, saves for 3 min, and after b has run for 1h restarts for 6 min and does its last
  // hour.
  trial run{1, 2};
  run.load.checkpoint = 3min;
  run.load.restart = 6min;
  run.add({.name = "a", .length = 3h, .gpus = 2, .account = "a"});
  run.add({.name = "b", .submit = 2h, .length = 1h, .account = "b", .priority = 3});
  run.run(5h);
  REQUIRE(run.runs("a").at(1).end == 4h + 9min);

  const sim::figures& got = run.figures;
  CHECK((got.completed == 2 && got.preemptions == 1 && got.rejected == 0));
  CHECK(near(got.occupancy, 7.3 / 10));
  CHECK(near(got.utilization, 7.0 / 10));
  CHECK(near(got.goodput, 7 / 7.3));
  CHECK(near(got.fill, 7.3 / 8.3));
  CHECK(near(got.mean_demand, (8.3 + 1.05) / 10));
  CHECK(near(got.value, 4 + 2 * std::exp2(-1.0 / 24) + 3 * std::exp2(-0.05 / 24)));
  CHECK(near(got.impact, 1 / 1.05));
  CHECK(near(got.funded_share, 1));
  CHECK(near(got.delivered, (4.15 + 1) / (4.15 + 1.05)));
  CHECK_FALSE(got.delivered_worst);
  CHECK(near(got.wait_p50_s, 0));
  CHECK(near(got.wait_p90_s, 180));
  CHECK(near(run.account("b").unclaimed_gpu_hours, 5 - 1.05));
  CHECK(run.account("a").preemptions == 1);
}

TEST_CASE(
    "fragmentation counts free GPUs only while a job that needs no more of them has no block") {
  trial run{2, 4};
  run.add(2, {.name = "holder", .length = 2h, .gpus = 3});
  run.add({.name = "pair", .submit = 1h, .length = 2h, .gpus = 2});
  run.run("fifo");
  CHECK(near(run.figures.fragmentation, 2.0 / 32));
  CHECK_FALSE(run.figures.impact);
}

TEST_CASE("with no budgets, an account whose jobs are all rejected still has its share") {
  trial run{1, 1};
  run.add({.name = "fits", .account = "a"});
  run.add({.name = "too wide", .gpus = 2, .account = "b"});
  run.run(1h);
  CHECK(near(run.account("a").share, 0.5));
}

TEST_CASE("a service's row ends where a replica stops, even if it comes straight back") {
  sim::schedule out;
  sim::detail::replica_set service{0};
  service.launch({.run = {first_service_id, 1}, .gpus = {{0, 1}}});
  service.settle(0s, out);
  service.stop({first_service_id, 1}, 1h, out);
  service.launch({.run = {first_service_id, 2}, .gpus = {{0, 1}}, .launched = 1h, .warm_at = 1h});
  service.settle(1h, out);
  service.finish(2h, out);
  REQUIRE(out.service_rows.size() == 2);
  CHECK(out.service_rows[0].end == 1h);
}

TEST_CASE("a replay ends even if a job can never start") {
  trial run{1, 1};
  run.add({.name = "stuck", .submit = 1h});
  run.load.events = {{0h, 0, sim::node_action::drain}};
  run.run();
  CHECK(run.done.runs.empty());
}

TEST_CASE("the synthetic lab is as described, and follows its seed") {
  const sim::lab lab = sim::synthetic_lab<runtime::fields>();
  std::set<std::string> users;
  int backlog = 0;
  for (const runtime::task& job : lab.load.jobs) {
    users.insert(job.request.user);
    backlog += job.submit == 0s ? job.request.gpus : 0;
  }
  CHECK(users.size() == 150);
  CHECK(near(backlog / 1024.0, 2.5, 0.15));
  CHECK(lab.services.at(0).curve.peak() == 128);
  CHECK(sim::synthetic_lab<runtime::fields>().load.jobs.size() == lab.load.jobs.size());
  CHECK(sim::synthetic_lab<runtime::fields>({.seed = 2}).load.jobs.size() != lab.load.jobs.size());
}

TEST_CASE("the same lab can have jobs that cannot checkpoint, and their limits hold") {
  const sim::lab lab = sim::synthetic_lab<runtime::fields>({.resumable = 0.5});
  REQUIRE(lab.load.jobs.size() == sim::synthetic_lab<runtime::fields>().load.jobs.size());
  double fragile = 0;
  for (const runtime::task& job : lab.load.jobs) {
    if (job.request.resumable) continue;
    ++fragile;
    REQUIRE(job.request.time_limit >= job.length);
  }
  CHECK(near(fragile / static_cast<double>(lab.load.jobs.size()), 0.5, 0.02));
}

}  // namespace
}  // namespace allot::test
