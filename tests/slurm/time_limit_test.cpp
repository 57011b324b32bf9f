#include "slurm/fake_site.hpp"

namespace allot::test {
namespace {

/// One node, on which protection lasts 20 s unless a time limit says more.
struct short_slices : fake_site {
  explicit short_slices(const std::string& more = "")
      : fake_site{1, "[time_slice]\nmax_min_runtime = 20\ngrace = 5\n" + more} {}

  std::uint32_t start(std::optional<duration> limit, duration work = forever) {
    const auto job = cluster.submit({.account = "a", .gpus = 8, .limit = limit}, work);
    pass(3s);
    REQUIRE(state(job) == "RUNNING");
    return job;
  }

  /// A drain gives notice to every run as soon as it may.
  void drain() { cluster.nodes[0].health = slurm::node_health::drained; }

  /// How long the first run had gone when its signal came.
  [[nodiscard]] std::optional<duration> signalled_after() const {
    const fake_slurm::run& first = cluster.runs.at(0);
    return first.signalled ? std::optional{*first.signalled - first.start} : std::nullopt;
  }

  [[nodiscard]] bool was_signalled_after(duration time) const {
    return signalled_after() >= time && signalled_after() <= time + 2s;
  }
};

TEST_CASE("a Slurm job that cannot resume runs to its end within its --time") {
  short_slices site;
  const auto job = site.start(5min, 280s);
  const auto rival = site.cluster.submit({.account = "b", .gpus = 8});
  site.pass(100s);
  SECTION("against another account") {}
  SECTION("through a restart") { site.restart(); }
  SECTION("through a restart that turns limits off") {
    site.config.setup.options.time_slice.max_time_limit = 0s;
    site.restart();
  }
  SECTION("through a drain") { site.drain(); }
  site.pass(190s);
  CHECK((site.state(job) == "COMPLETED" && !site.signalled_after()));
  site.cluster.nodes[0].health = slurm::node_health::up;
  site.pass(3s);
  CHECK(site.state(rival) == "RUNNING");
}

TEST_CASE("Slurm ends a job at its limit, and allot only one that overstays") {
  short_slices site;
  const auto job = site.start(2min);
  site.drain();
  SECTION("in time") {
    site.pass(200s);
    CHECK((site.state(job) == "TIMEOUT" && !site.signalled_after()));
  }
  SECTION("with OverTimeLimit") {
    site.cluster.overtime = 1h;
    site.pass(200s);
    CHECK(site.was_signalled_after(3min));
  }
}

TEST_CASE("a Slurm job that its limit does not protect can learn how to avoid its end") {
  const auto [config, limit, advice] =
      GENERATE(table<std::string, std::optional<duration>, std::string>({
          {"", std::nullopt, "a --time of at most 7d"},
          {"max_time_limit = '1h'", 2h, "a --time of at most 1h"},
          {"[budgets]\na = { max_time_limit = '30m' }", 1h, "a --time of at most 30m"},
          {"[budgets]\na = { cap_gpu_hours = 1 }", 1h, "a shorter --time"},
          {"max_time_limit = '0s'", 1h, "--time-min"},
      }));
  CAPTURE(config);
  short_slices site{config};
  const auto job = site.start(limit);
  CHECK(mentions(site.bridge->scheduler().explain(job)->summary, "last resort"));
  CHECK(mentions(site.bridge->entry(job)->note, advice));
  site.drain();
  site.pass(30s);
  CHECK(site.was_signalled_after(20s));
}

TEST_CASE("a limit that is set while a job waits protects it") {
  short_slices site;
  site.drain();
  const auto job = site.cluster.submit({.gpus = 8});
  site.pass(2s);
  CHECK(mentions(site.bridge->entry(job)->note, "--time"));
  site.cluster.set_limit(job, 1h);
  site.pass(1s);
  CHECK(site.bridge->entry(job)->note.empty());
  CHECK(site.bridge->scheduler().view().find(job)->min_runtime == 1h);
}

TEST_CASE("a protected run's protection follows its limit, and it is charged once") {
  const auto [limit, assured] = GENERATE(table<std::optional<duration>, duration>(
      {{90s, 90s}, {4min, 4min}, {20min, 20min}, {std::nullopt, 10min}}));
  const bool while_stopped = GENERATE(false, true);
  CAPTURE(assured, while_stopped);
  short_slices site{"max_time_limit = '10m'"};
  const auto job = site.start(2min);
  site.drain();
  site.pass(60s);
  site.cluster.set_limit(job, limit);
  if (while_stopped) site.restart();
  for (int round = 0; round < 2; ++round) {
    site.pass(5s);
    const instant start = site.cluster.job(job).start;
    CHECK(site.bridge->scheduler().explain(job)->protected_until.value() - start >= assured);
    CHECK(site.bridge->scheduler().explain(job)->protected_until.value() - start <= assured + 1s);
    CHECK(near(site.gpu_seconds("a"), 8 * to_seconds(site.cluster.now - start), 16.01));
    CHECK(site.bridge->entry(job)->attempt == 1);
    site.restart();
  }
  site.pass(assured);
  CHECK((limit ? site.state(job) == "TIMEOUT" : site.was_signalled_after(assured)));
}

TEST_CASE("a limit that is raised just after it has passed still saves the job") {
  short_slices site;
  const auto job = site.start(1min, 200s);
  site.drain();
  site.pass(65s);
  site.cluster.set_limit(job, 5min);
  site.pass(200s);
  CHECK((site.state(job) == "COMPLETED" && !site.signalled_after()));
}

TEST_CASE("a run that started with no limit gains no protection from one") {
  short_slices site;
  const auto job = site.start(std::nullopt);
  site.cluster.set_limit(job, 1h);
  site.drain();
  site.pass(5s);
  if (GENERATE(false, true)) site.restart();
  site.pass(30s);
  CHECK(site.was_signalled_after(20s));
}

TEST_CASE("the cost of a time limit is still on the ledger after a restart") {
  short_slices site{"time_limit_cost = 3"};
  site.start(5min, 120s);
  site.pass(130s);
  const double charged = 8 * (20 + 3 * 100);
  CHECK(near(site.gpu_seconds("a"), charged, 25));
  site.restart();
  site.pass(1s);
  CHECK(near(site.gpu_seconds("a"), charged, 25));
}

TEST_CASE("a run log with no column for limits opens whole, and its runs get their protection") {
  short_slices site;
  site.start(5min, 10s);
  site.pass(15s);
  const auto job = site.start(5min, 100s);
  site.pass(5s);
  const double used = site.gpu_seconds("a");
  site.bridge.reset();
  site.store.run("ALTER TABLE slurm_runs DROP COLUMN assured");
  site.store.run("UPDATE schema_versions SET version = 1 WHERE part = 'slurm_runs'");
  site.cluster.jobs.pop_front();
  site.restart();
  site.drain();
  site.pass(1s);
  CHECK(near(site.gpu_seconds("a"), used + 8, 0.01));
  site.pass(100s);
  CHECK((site.state(job) == "COMPLETED" && !site.cluster.runs.at(1).signalled));
}

TEST_CASE("a job's slices grow with its real runs, whatever else befalls it") {
  fake_site site{1, "[time_slice]\nmax_min_runtime = '1h'\ngrace = 5"};
  const auto job = site.cluster.submit({.gpus = 8, .time_min = 1min});
  const bool restarts = GENERATE(false, true);
  std::vector<duration> slices;
  for (int run = 0; run < 4; ++run) {
    site.cluster.starts_jobs = false;
    site.pass(30s);
    site.cluster.starts_jobs = true;
    site.pass(10min);
    if (restarts) site.restart();
    site.pass(1s);
    slices.push_back(site.bridge->scheduler().view().find(job)->protection.minimum);
    site.cluster.nodes[0].health = slurm::node_health::drained;
    site.pass(10s);
    REQUIRE(site.state(job) == "PENDING");
    site.cluster.nodes[0].health = slurm::node_health::up;
    if (restarts) site.restart();
  }
  CHECK(slices == std::vector<duration>{1min, 1min, 2min, 4min});
}

}  // namespace
}  // namespace allot::test
