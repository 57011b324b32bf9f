#include "formats/scenario.hpp"
#include "support/paths.hpp"
#include "support/trial.hpp"

namespace allot::test {
namespace {

trial example(const std::string& name, const std::string& policy) {
  runtime::scenario given = runtime::read_scenario(source_dir() / "examples" / name);
  trial run{given.setup.machines};
  run.setup = std::move(given.setup);
  run.load = std::move(given.load);
  run.run(policy);
  return run;
}

TEST_CASE("squatting: the teams that do work gain, and the squatters lose") {
  const trial before = example("squatting", "priority");
  const trial after = example("squatting", "fair-share");
  for (const char* team : {"language", "vision"}) {
    CHECK(before.account(team).wait_p50_s > 48 * 3600);
    // The placeholders' protection, and as long again, since to end one is the last resort.
    CHECK(after.account(team).wait_p90_s < 16 * 3600);
    CHECK(after.account(team).completed > before.account(team).completed);
  }
  CHECK(after.account("squatters").funded_gpu_hours <
        before.account("squatters").funded_gpu_hours / 2);
}

TEST_CASE("priority inflation: the honest team gets its half back") {
  CHECK(example("priority-inflation", "priority").account("honest").funded_gpu_hours <
        0.2 * 16 * 72);
  CHECK(near(example("priority-inflation", "fair-share").account("honest").funded_gpu_hours, 8 * 72,
             20));
}

TEST_CASE("maintenance drain: the long jobs keep their work") {
  const trial before = example("maintenance-drain", "priority");
  const trial after = example("maintenance-drain", "fair-share");
  for (const char* job : {"pretrain-1", "pretrain-2"}) {
    CHECK(before.runs(job).front().outcome == sim::ending::lost);
    CHECK(after.runs(job).front().outcome == sim::ending::preempted);
    CHECK(after.runs(job).back().end + 20h < before.runs(job).back().end);
  }
}

TEST_CASE("planning: horizon beats fifo, and meets all demand") {
  const std::string name =
      GENERATE("planning/one-node", "planning/two-services", "planning/eight-nodes");
  const trial planned = example(name, "horizon");
  CHECK(planned.figures.value > 1.1 * example(name, "fifo").figures.value);
  CHECK(near(planned.figures.unmet_gpu_hours, 0));
  CHECK(planned.figures.completed == planned.figures.jobs);
}

}  // namespace
}  // namespace allot::test
