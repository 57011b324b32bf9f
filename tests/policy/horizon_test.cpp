#include <algorithm>
#include <allot/presets/horizon.hpp>
#include <allot/sim/simulator.hpp>

#include "support/random_trial.hpp"

namespace allot::test {
namespace {

/// Tries every start hour and every position on one node, for every job.
class exhaustive_search {
 public:
  exhaustive_search(const runtime::workload& load, int gpus) : load_{load}, gpus_{gpus} {}

  double best() {
    search(0, 0);
    return best_;
  }

 private:
  static constexpr int last_start = 24;

  [[nodiscard]] double value(std::size_t job, int hour) const {
    const runtime::task& task = load_.jobs[job];
    return task.request.priority * task.request.gpus * to_hours(task.length) *
           std::exp2(-hour / 24.0);
  }

  void search(std::size_t job, double so_far) {
    if (job == load_.jobs.size()) {
      best_ = std::max(best_, so_far);
      return;
    }
    double rest = 0;
    for (std::size_t later = job + 1; later < load_.jobs.size(); ++later) rest += value(later, 0);
    const int width = load_.jobs[job].request.gpus;
    for (int hour = 0; hour <= last_start && so_far + value(job, hour) + rest > best_; ++hour) {
      const auto hours = std::span{busy_}.subspan(
          static_cast<std::size_t>(hour), static_cast<std::size_t>(load_.jobs[job].length / 1h));
      for (int first = 0; first + width <= gpus_; ++first) {
        const gpu_mask gpus = gpu_run(first, width);
        if (!fits(gpus, hours, hour)) continue;
        for (gpu_mask& held : hours) held |= gpus;
        search(job + 1, so_far + value(job, hour));
        for (gpu_mask& held : hours) held &= ~gpus;
      }
    }
  }

  [[nodiscard]] bool fits(gpu_mask gpus, std::span<const gpu_mask> hours, int hour) const {
    return std::all_of(hours.begin(), hours.end(), [&](gpu_mask held) {
      const int serving = load_.services.at(0).curve.at(1h * hour++);
      return (held & gpus) == 0 && std::popcount(held | gpus) + serving <= gpus_;
    });
  }

  const runtime::workload& load_;
  int gpus_;
  std::array<gpu_mask, 32> busy_{};
  double best_ = 0;
};

TEST_CASE("on tiny instances the planner matches exhaustive search") {
  double total = 0;
  for (std::uint64_t seed = 0; seed < seeds(30); ++seed) {
    CAPTURE(seed);
    detail::random dice{seed};
    trial run{1, 4};
    run.serve(
        {.name = "chat",
         .forecast = forecast::exact,
         .curve = {{{0h, dice.below(2)}, {1h + 1h * dice.below(3), 1 + dice.below(3)}, {5h, 0}}}});
    for (int job = 0; job < 5; ++job) {
      const duration length = 1h * (1 + dice.below(4));
      run.add({.name = std::to_string(job),
               .length = length,
               .gpus = 1 + dice.below(3),
               .priority = 1.0 + dice.below(8),
               .estimate = length});
    }
    run.run("horizon");
    const double part = run.figures.value / exhaustive_search{run.load, 4}.best();
    CHECK(near(run.figures.unmet_gpu_hours, 0));
    CHECK(part <= 1 + 1e-9);
    CHECK(part >= 0.99);
    total += part;
  }
  CHECK(total / static_cast<double>(seeds(30)) >= 0.9995);
}

struct contract {
  instant deadline{};
  double fee = 0;
};

struct fee_if_on_time {
  double operator()(const auto& view, const job_record& job, instant start) const {
    return start + job.expected <= view.data(job).deadline ? view.data(job).fee : 0;
  }
};

TEST_CASE("the value function is a parameter, and the plan can be read") {
  using planner = horizon<fee_if_on_time>;
  auto scheduler = make_scheduler<contract>(cluster::uniform(1, 4), contiguous{}, planner{});
  REQUIRE(
      scheduler.submit(0s, {.id = 1, .gpus = 4, .priority = 9, .estimate = 3h, .data = {9h, 100}}));
  REQUIRE(scheduler.submit(0s, {.id = 2, .gpus = 4, .estimate = 2h, .data = {4h, 10}}));
  REQUIRE(scheduler.submit(0s, {.id = 3, .gpus = 4, .estimate = 2h, .data = {2h, 1}}));
  const auto decisions = scheduler.decide(0s);
  REQUIRE(decisions.size() == 1);
  CHECK(decisions[0].run.job == 3);
  const std::vector<planned_start>& plan = scheduler.view().state<planner>().plan;
  REQUIRE(plan.size() == 3);
  CHECK((plan[1].job == 2 && plan[1].start == 2h));
  CHECK((plan[2].job == 1 && plan[2].start == 4h && plan[2].end == 7h));
  CHECK(plan[2].gpus == block{{0, 0b1111}});
}

TEST_CASE("a job of little value is not starved, even when others outrun their estimates") {
  trial run{1, 4};
  const auto estimate =
      GENERATE(std::optional<duration>{3h}, std::optional<duration>{1h}, std::optional<duration>{});
  run.setup.planner.effort = 100;
  run.add(300, {.name = "rich", .length = 3h, .priority = 100, .estimate = estimate}, 40min);
  run.add({.name = "poor", .submit = 5h, .length = 1h, .gpus = 4, .estimate = 1h});
  run.run("horizon");
  CHECK(run.start("poor") <= 5h + 48h + 6h);
}

TEST_CASE("a job longer than the horizon runs, clear of every later peak") {
  trial run{1, 8};
  run.serve(
      {.name = "chat", .forecast = forecast::exact, .curve = {{{0h, 1}, {170h, 6}, {171h, 1}}}});
  run.add({.name = "narrow", .length = 200h, .gpus = 2, .estimate = 200h});
  run.add({.name = "wide", .length = 200h, .gpus = 4, .estimate = 200h});
  run.run("horizon");
  CHECK(run.start("narrow") == 0s);
  CHECK(run.start("wide") == 171h);
  CHECK(near(run.figures.unmet_gpu_hours, 0));
}

TEST_CASE("beyond its depth the planner still fills the cluster") {
  trial run{1, 8};
  run.setup.planner.depth = 4;
  run.add(10, {.name = "wide", .length = 2h, .gpus = 6, .priority = 9, .estimate = 2h});
  run.add(10, {.name = "narrow", .length = 1h, .estimate = 1h});
  run.run("horizon");
  CHECK(run.held("default", 0s) == 8);
  CHECK(run.figures.completed == 20);
}

auto bare_planner(cluster machines) {
  return make_scheduler<contract>(std::move(machines), contiguous{}, horizon<fee_if_on_time>{});
}

/// Jobs that are worth the same at any time are planned in the order of their submission.
const planned_start& planned(const auto& scheduler, job_id id) {
  const auto view = scheduler.view();
  const auto& plan = state_of<horizon<fee_if_on_time>>(view).plan;
  const auto found = std::ranges::find(plan, id, &planned_start::job);
  REQUIRE(found != plan.end());
  return *found;
}

TEST_CASE("the plan counts the CPUs and memory of runs and of later starts") {
  auto scheduler = bare_planner(cluster{{{.gpus = 8, .cpus = 10, .memory_gib = 10}}});
  REQUIRE(scheduler.submit(0h, {.id = 1, .time_limit = 2h, .cpus = 6}));
  REQUIRE(scheduler.decide(0h).size() == 1);
  REQUIRE(scheduler.submit(0h, {.id = 2, .time_limit = 3h, .cpus = 6, .memory_gib = 6}));
  REQUIRE(scheduler.submit(0h, {.id = 3, .time_limit = 4h, .memory_gib = 6}));
  REQUIRE(scheduler.submit(0h, {.id = 4, .time_limit = 2h, .memory_gib = 6}));
  CHECK(scheduler.decide(0h).size() == 1);
  CHECK(planned(scheduler, 2).start == 2h);
  CHECK(planned(scheduler, 3).start == 5h);
  CHECK(planned(scheduler, 4).start == 0h);
}

TEST_CASE("the plan goes around a booking, and uses the last minutes before it") {
  auto scheduler = bare_planner(cluster::uniform(1, 8));
  REQUIRE(scheduler.book(0h, {.at = 30min, .length = 90min, .nodes = {0}}));
  REQUIRE(scheduler.submit(0h, {.id = 1, .time_limit = 31min}));
  REQUIRE(scheduler.submit(0h, {.id = 2, .time_limit = 30min}));
  CHECK(scheduler.decide(0h).size() == 1);
  CHECK(planned(scheduler, 1).start == 2h);
  CHECK(planned(scheduler, 2).start == 0h);
}

TEST_CASE("a run that outlasts its estimate is planned to end by its limit") {
  auto scheduler = bare_planner(cluster::uniform(1, 1));
  REQUIRE(scheduler.submit(0h, {.id = 1, .estimate = 1h, .time_limit = 6h}));
  REQUIRE(scheduler.decide(0h).size() == 1);
  REQUIRE(scheduler.submit(5h, {.id = 2}));
  CHECK(scheduler.decide(5h).empty());
  CHECK(planned(scheduler, 2).start == 6h);
}

TEST_CASE("a wide job is planned on the nodes that clear first, neighbours or not") {
  auto scheduler = bare_planner(cluster::uniform(4, 8));
  for (job_id id = 0; id < 4; ++id)
    REQUIRE(scheduler.submit(0h, {.id = id, .gpus = 8, .estimate = id % 3 == 0 ? 1h : 9h}));
  REQUIRE(scheduler.decide(0h).size() == 4);
  REQUIRE(scheduler.submit(0h, {.id = 4, .gpus = 16}));
  CHECK(scheduler.decide(0h).empty());
  CHECK(planned(scheduler, 4).start == 1h);
  CHECK(planned(scheduler, 4).gpus == block{{0, 0xff}, {3, 0xff}});
}

TEST_CASE("a plan too large to work out at each event starts the same jobs as a whole one") {
  // Nodes that no job can use make the second plan large. No search runs in either.
  const auto starts = [](int useless_nodes) {
    cluster machines = cluster::uniform(3, 8, "H100");
    for (int node = 0; node < useless_nodes; ++node) machines.add({.gpus = 64, .model = "T4"});
    trial run{machines};
    run.setup.planner.effort = 0;
    detail::random dice{3};
    for (int job = 0; job < 60; ++job) {
      const duration length = 20min * (1 + dice.below(12));
      run.add({.name = std::to_string(job),
               .submit = 7min * job,
               .length = length,
               .gpus = 1 + dice.below(8),
               .model = "H100",
               .estimate = length});
    }
    run.run("horizon");
    std::vector<instant> all;
    for (const runtime::task& job : run.load.jobs) all.push_back(run.start(job.name));
    return all;
  };
  CHECK(starts(0) == starts(40));
}

TEST_CASE("a wrong forecast costs unmet demand only until a job ends") {
  trial run{1, 4};
  run.serve({.name = "chat", .forecast = forecast::exact, .curve = {{{0h, 1}}}});
  run.load.services[0].curve.points.push_back({1h, 3});
  run.add(9, {.name = "job", .length = 2h, .estimate = 2h});
  run.run("horizon");
  CHECK(near(run.figures.unmet_gpu_hours, 2));
  CHECK(run.figures.completed == 9);
}

}  // namespace
}  // namespace allot::test
