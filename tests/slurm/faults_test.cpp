#include <random>

#include "hosts/slurm/client.hpp"
#include "slurm/fake_site.hpp"

namespace allot::test {

TEST_CASE("a run is charged once, whoever tells of it") {
  fake_site site{1};
  const auto job = site.cluster.submit({.account = "a", .gpus = 4}, 100s);
  site.pass(30s);
  site.pass_without_allot(200s);
  const slurm::job_line line = site.cluster.job(job);
  std::vector<runtime::sacct_run> accounted{{"1", "a", "ann", "gpu", 4, line.start, line.end}};

  SECTION("from Slurm's queue") { accounted.clear(); }
  SECTION("from sacct") { site.cluster.jobs.clear(); }
  SECTION("from both") {}
  for (int restarts = 0; restarts < 3; ++restarts) {
    site.restart(false, accounted);
    site.pass(2s);
    CHECK(near(site.gpu_seconds("a"), 400, 4.01));
  }
}

TEST_CASE("a run that Slurm has forgotten is charged up to when it was last seen") {
  fake_site site{1};
  site.cluster.submit({.account = "a", .gpus = 1});
  site.pass(200s);
  site.cluster.jobs.clear();
  site.cluster.now += 1h;
  site.restart();
  site.pass(1s);
  CHECK(near(site.gpu_seconds("a"), 170, 30));
}

TEST_CASE("a release that Slurm ignores costs nothing, and restores what the owner asked") {
  fake_site site{2};
  site.cluster.starts_jobs = false;
  const std::vector<std::string> both{"n1", "n2"};
  const auto job =
      site.cluster.submit({.account = "a", .gpus = 8, .required = both, .time_min = 5min});
  site.pass(18s);
  CHECK(site.cluster.job(job).held);
  CHECK(site.cluster.job(job).required == both);
  CHECK(site.cluster.job(job).time_min == 5min);
  CHECK(site.gpu_seconds("a") == 0);

  site.cluster.starts_jobs = true;
  site.pass(10s);
  CHECK(site.cluster.job(job).nodes == std::vector<std::string>{"n2"});
}

TEST_CASE("a job started behind allot's back displaces a start still to come") {
  fake_site site{1};
  site.cluster.starts_jobs = false;
  const auto forced = site.cluster.submit({.comment = "[held]", .gpus = 8});
  const auto chosen = site.cluster.submit({.gpus = 8});
  site.pass(1s);
  site.cluster.job(forced).held = false;
  site.cluster.starts_jobs = true;
  site.pass_without_allot(1s);
  site.pass(1s);
  CHECK(site.bridge->scheduler().view().find(forced)->is_running());
  CHECK(site.cluster.job(chosen).held);
}

TEST_CASE("a replica whose sbatch timed out is cancelled, and replaced") {
  fake_site site{1, "[[services]]\nname = 'chat'\nmin_gpus = 1\nmax_gpus = 1\ncommand = ['true']"};
  site.fate_of = [&](const runtime::launch& /*what*/) {
    return site.commands == 1 ? fate::works_but_times_out : fate::works;
  };
  site.pass(20s);
  CHECK(site.cluster.jobs.size() == 2);
  CHECK(site.state(1) == "CANCELLED");
  CHECK(site.state(2) == "RUNNING");
}

TEST_CASE("under random faults every job ends well, and is charged for what it held") {
  std::mt19937 dice{GENERATE(1U, 2U, 3U, 4U, 5U, 6U)};
  const auto one_in = [&](unsigned sides) { return dice() % sides == 0; };
  fake_site site{2, "[time_slice]\nmax_min_runtime = 30\ngrace = 5"};
  site.cluster.jobs_exit_on_notice = one_in(2);
  site.fate_of = [&](const runtime::launch& /*what*/) {
    return one_in(8) ? fate::fails : one_in(8) ? fate::works_but_times_out : fate::works;
  };
  for (unsigned count = 0; count < 24; ++count) {
    site.cluster.submit(
        {.account = one_in(2) ? "a" : "b", .gpus = 1 << (dice() % 5), .time_min = 1min},
        std::chrono::seconds{10 + dice() % 40});
  }
  const auto is_done = [](const slurm::job_line& line) {
    return line.state == "COMPLETED" && !slurm::awaits_requeue(line);
  };
  for (int step = 0; step < 400; ++step) {
    site.pass(1s);
    if (one_in(40)) site.restart();
    slurm::job_line& any = site.cluster.job(static_cast<std::uint32_t>(1 + dice() % 24));
    if (one_in(20) && any.stage == slurm::stage::pending) any.held = false;
    if (one_in(60)) {
      site.pass_without_allot(10s);
      site.restart();
    }
  }
  // A job that outlasts its protection may take turns with others for ever, so faults and rivalry
  // end.
  site.fate_of = [](const runtime::launch& /*what*/) { return fate::works; };
  site.config.setup.options.time_slice.max_min_runtime = 1min;
  site.restart();
  site.pass(1200s);
  CHECK(std::all_of(site.cluster.jobs.begin(), site.cluster.jobs.end(), is_done));

  double held = 0;
  double rounding = 0;
  for (const fake_slurm::run& run : site.cluster.runs) {
    held += run.gpus * to_seconds(run.end.value() - run.start);
    rounding += run.gpus;
    if (run.signalled) CHECK(*run.signalled - run.start >= 30s);
  }
  CHECK(near(site.gpu_seconds("a") + site.gpu_seconds("b"), held, rounding));
}

TEST_CASE("a command that hangs is killed, and the loop goes on meanwhile") {
  runtime::event_loop loop;
  slurm::client client{loop, "gpu", 200ms};
  bool loop_ran = false;
  std::string trouble;
  const auto meanwhile = loop.after(1ms, [&] { loop_ran = true; });
  client.carry_out({{{{{"sleep", "600"}}, {{"true"}}}}}, 1h, [&](const std::string& found) {
    trouble = found;
    loop.stop();
  });
  loop.run();
  CHECK(loop_ran);
  CHECK(trouble == "`sleep 600` failed: it did not answer in time");
  CHECK(client.changes() == 1);
}

}  // namespace allot::test
