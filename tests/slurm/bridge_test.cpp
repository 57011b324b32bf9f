#include <nlohmann/json.hpp>

#include "hosts/slurm/task.hpp"
#include "hosts/slurm/tracked_job.hpp"
#include "slurm/fake_site.hpp"

namespace allot::test {

TEST_CASE("a Slurm account names the budget that ends with it") {
  const fake_site site{1, R"([budgets]
    "language/Pretrain" = 1
    "language/eval" = 1
    "vision/eval" = 1
    "vision/team/ann" = 1
    "vision/team/bob" = 1)"};
  slurm::request_maker maker{site.config};
  CHECK(maker.account_for("pretrain", "ann") == "language/Pretrain");
  CHECK(maker.account_for("vision-eval", "ann") == "vision/eval");
  CHECK(maker.account_for("language/eval", "ann") == "language/eval");
  CHECK(maker.account_for("eval", "ann") == "eval");
  CHECK(maker.account_for("team", "bob") == "vision/team/bob");
  CHECK(maker.account_for("", "bob") == "vision/team/bob");

  const fake_site open{1};
  CHECK(slurm::request_maker{open.config}.account_for("lab", "ann") == "lab/ann");
  CHECK(slurm::request_maker{open.config}.account_for("", "ann") == "ann");
}

TEST_CASE("only a batch job with --time-min is resumable") {
  const fake_site site{1};
  slurm::request_maker maker{site.config};
  const auto terms = [&](const slurm::job_line& line) {
    const auto request = maker.request_for(1, line, 8);
    return std::pair{request.resumable, request.min_runtime.value()};
  };
  using expected = std::pair<bool, duration>;
  CHECK(terms({.can_requeue = true, .limit = 48h, .time_min = 2h}) == expected{true, 2h});
  CHECK(terms({.can_requeue = true, .time_min = 20h}) == expected{true, 8h});
  CHECK(terms({.can_requeue = false, .limit = 3h, .time_min = 2h}) == expected{false, 3h});
  CHECK(terms({.can_requeue = true, .limit = 48h}) == expected{false, 8h});
  CHECK(terms({.can_requeue = true}) == expected{false, 8h});

  CHECK(maker.request_for(1, {.gpus = 3, .min_nodes = 2}, 8).gpus == 4);
  CHECK(maker.request_for(1, {.exclusive = true, .gpus = 2, .min_nodes = 2}, 8).gpus == 16);
}

TEST_CASE("dependencies are judged from the jobs that Slurm lists") {
  using slurm::stage;
  const slurm::job_line good{.number = 1, .stage = stage::ended, .state = "COMPLETED"};
  const slurm::job_line bad{.number = 2, .stage = stage::ended, .state = "FAILED"};
  const slurm::job_line going{.number = 3, .name = "x", .stage = stage::running, .start = 10min};
  slurm::job_line saved = good;
  saved.admin_comment = slurm::interrupted_mark("drain", {});
  slurm::job_line asker{.number = 9, .name = "x"};
  slurm::job_table jobs;
  for (const auto& [id, line] : std::initializer_list<std::pair<job_id, const slurm::job_line*>>{
           {1, &good},
           {2, &bad},
           {3, &going},
           {4, &saved},
           {slurm::task_id(5, 0), &good},
           {slurm::task_id(5, 1), &bad},
           {slurm::task_id(9, 0), &asker}}) {
    jobs[id].line = line;
  }
  const auto met = [&](const char* dependency) {
    asker.dependency = dependency;
    return slurm::unmet_dependency(slurm::task_id(9, 0), jobs, 15min).empty();
  };
  for (const char* yes : {"afterok:1(unfulfilled),afterany:2(unfulfilled)", "afternotok:5_*",
                          "afterok:2?afterok:5_0", "after:3+5(unfulfilled)", "aftercorr:5_*"}) {
    INFO(yes);
    CHECK(met(yes));
  }
  for (const char* no : {"afterok:1,afterany:3", "afterok:1(failed)", "afterok:4", "afterok:5_*",
                         "after:3+6", "afterany:77", "singleton(unfulfilled)", "afterlunch:1"}) {
    INFO(no);
    CHECK(!met(no));
  }
}

TEST_CASE("the scheduler's books follow the GPUs that Slurm picks") {
  fake_site site{1};
  const auto job = site.cluster.submit({.gpus = 2});
  site.pass(2s);
  CHECK(site.bridge->entry(job)->where == "n1:6-7");
  CHECK(site.bridge->scheduler().view().free_on(0) == gpu_run(0, 6));
}

TEST_CASE("protection counts from Slurm's start, and the grace from the signal") {
  fake_site site{1, "[time_slice]\nmax_min_runtime = 20\ngrace = 30"};
  site.cluster.jobs_exit_on_notice = false;
  site.cluster.starts_jobs = false;
  const auto victim = site.cluster.submit({.account = "a", .gpus = 8, .time_min = 1min});
  site.pass(10s);
  site.cluster.starts_jobs = true;
  site.cluster.submit({.account = "b", .gpus = 8}, 5s);
  site.pass(100s);

  const fake_slurm::run first = site.cluster.runs.at(0);
  CHECK(first.job == victim);
  CHECK(first.signalled.value() - first.start >= 20s);
  CHECK(first.end.value() - first.signalled.value() == 30s);
  CHECK(site.cluster.runs.at(2).job == victim);
}

TEST_CASE("a job that cannot resume, and has no limit, is requeued only if it may have asked") {
  const bool can_requeue = GENERATE(false, true);
  fake_site site{1, "[time_slice]\nmax_min_runtime = 20\ngrace = 5"};
  site.cluster.jobs_exit_on_notice = false;
  const auto victim = site.cluster.submit({.account = "a", .gpus = 8});
  site.cluster.job(victim).can_requeue = can_requeue;
  site.pass(2s);
  const auto other = site.cluster.submit({.account = "b", .gpus = 8});
  site.pass(40s);
  CHECK(site.state(victim) == (can_requeue ? "PENDING" : "CANCELLED"));
  CHECK(site.state(other) == "RUNNING");
}

TEST_CASE("an expedited job goes before better-ranked accounts, and cuts no protection short") {
  fake_site site{1, "[budgets]\na = 1000\nb = 1\n[time_slice]\nmax_min_runtime = 20\n"};
  site.cluster.submit({.account = "b", .gpus = 8, .limit = 1h}, 30s);
  site.pass(5s);
  for (int job = 0; job < 3; ++job)
    site.cluster.submit({.account = "a", .gpus = 8, .time_min = 1min});
  site.pass(30s);
  const auto urgent = site.cluster.submit({.account = "b", .gpus = 8, .limit = 1h});
  site.cluster.job(urgent).admin_comment = slurm::waiting_mark("new", true);
  site.pass(30s);
  const fake_slurm::run victim = site.cluster.runs.at(1);
  CHECK(victim.signalled.value() - victim.start >= 20s);
  CHECK(site.cluster.runs.at(2).job == urgent);
}

TEST_CASE("a job in a reservation waits for it, and others keep out") {
  fake_site site{2};
  const instant opens = site.cluster.now + 20s;
  site.cluster.reservations.push_back({"course", opens, opens + 1h, {"n1"}});
  const auto inside = site.cluster.submit({.gpus = 1, .reservation = "course"});
  const auto outside = site.cluster.submit({.gpus = 1});
  site.pass(10s);
  CHECK(site.state(inside) == "PENDING");
  site.pass(15s);
  CHECK(site.cluster.job(inside).nodes == std::vector<std::string>{"n1"});
  CHECK(site.cluster.job(outside).nodes == std::vector<std::string>{"n2"});
}

TEST_CASE("a job that no node suits stays out of the queue, and keeps its age") {
  fake_site site{1};
  site.cluster.reservations.push_back({"repair", site.cluster.now, site.cluster.now + 20s, {"n1"}});
  const auto older = site.cluster.submit({.gpus = 8, .limit = 1h});
  site.pass(5s);
  site.cluster.submit({.gpus = 8, .limit = 1h});
  site.pass(5s);
  CHECK(mentions(site.cluster.job(older).admin_comment, "too few nodes suit"));
  CHECK(site.bridge->scheduler().waiting(false).empty());
  site.pass(15s);
  CHECK(site.state(older) == "RUNNING");
}

TEST_CASE("a job that is rotated out loses its age, even if no daemon sees it leave") {
  fake_site site{1, "[time_slice]\nrotate = true"};
  const slurm::job_line line{.can_requeue = true, .gpus = 8, .limit = 9h, .time_min = 20min};
  const auto first = site.cluster.submit(line);
  site.pass(5s);
  const auto second = site.cluster.submit(line);
  site.cluster.jobs_exit_on_notice = false;
  for (int left = 3600; left > 0 && !site.cluster.runs.at(0).signalled; --left) site.pass(1s);
  REQUIRE(site.cluster.runs.at(0).signalled);
  site.pass(1s);
  site.cluster.jobs_exit_on_notice = true;
  site.pass_without_allot(5s);
  site.restart();
  site.cluster.starts_jobs = false;
  site.pass(10s);
  const facts view = site.bridge->scheduler().view();
  REQUIRE(view.find(first) != nullptr);
  REQUIRE(view.find(second) != nullptr);
  CHECK(view.find(first)->since > view.find(second)->since);
}

TEST_CASE("estimates leave out node lists, and leave them in force") {
  fake_site site{2};
  site.cluster.submit({.gpus = 8, .required = {"n1"}, .limit = 1h});
  const auto waiting = site.cluster.submit({.gpus = 1, .required = {"n1"}, .limit = 1h});
  for (int asked = 0; asked < 2; ++asked) {
    site.pass(3s);
    CHECK(site.bridge->scheduler().waiting(true).at(0).expected_start < site.cluster.now + 1h);
  }
  CHECK(site.state(waiting) == "PENDING");
}

TEST_CASE("a job does not start on a node that it excluded while that was cleared for it") {
  fake_site site{2, "[time_slice]\nmax_min_runtime = 20\ngrace = 30"};
  site.cluster.jobs_exit_on_notice = false;
  site.cluster.submit({.account = "a", .gpus = 8, .required = {"n1"}, .time_min = 1min});
  site.cluster.submit({.account = "a", .gpus = 8, .required = {"n2"}, .limit = 1h});
  site.pass(25s);
  const auto job = site.cluster.submit({.account = "b", .gpus = 8});
  site.pass(5s);
  REQUIRE(site.cluster.runs.at(0).signalled);
  site.cluster.job(job).excluded = {"n1"};
  site.pass(60s);
  CHECK(site.state(job) == "PENDING");
}

TEST_CASE("nodes can join and leave the partition") {
  fake_site site{1};
  const auto wide = site.cluster.submit({.gpus = 16}, 5s);
  site.pass(2s);
  CHECK(mentions(site.cluster.job(wide).admin_comment, "refused"));
  site.cluster.nodes.push_back({.name = "n2", .gpus = 8, .total = {16, 64'000}});
  site.pass(3s);
  CHECK(site.state(wide) == "RUNNING");

  site.cluster.nodes.erase(site.cluster.nodes.begin());
  site.pass(10s);
  CHECK(site.state(wide) == "COMPLETED");
  CHECK(site.bridge->scheduler().view().healthy_gpus() == 8);
}

TEST_CASE("a job that leaves the partition is let go") {
  fake_site site{1};
  const auto job = site.cluster.submit({.gpus = 64});
  site.pass(2s);
  site.cluster.job(job).partition = "other";
  site.pass(1s);
  CHECK(!site.cluster.job(job).held);
  CHECK(site.cluster.job(job).admin_comment.empty());
}

TEST_CASE("a long queue gets its reasons from a few commands, and then from none") {
  fake_site site{1};
  for (int count = 0; count < 200; ++count) site.cluster.submit({.gpus = 8});
  site.pass(20s);
  CHECK(site.commands < 20);
  CHECK(site.cluster.job(200).admin_comment.starts_with("allot: too few GPUs are free;"));
  site.commands = 0;
  site.pass(5s);
  CHECK(site.commands == 0);
}

TEST_CASE("in shadow, a start that allot would not have made is reported") {
  fake_site site{1, "[budgets]\na = 1\nb = { share = 1, cap_gpu_hours = 0.001 }"};
  site.restart(true);
  site.pass(1s);
  site.cluster.job(site.cluster.submit({.account = "b", .gpus = 4, .limit = 1h})).held = false;
  site.pass_without_allot(1s);
  site.pass(3s);
  CHECK(mentions(site.bridge->shadow().report(false), "kept it waiting"));
  const auto jobs = nlohmann::json::parse(site.bridge->shadow().report(true)).at("jobs");
  REQUIRE(jobs.size() == 1);
  CHECK(jobs[0].at("gpus") == 4);
  CHECK(jobs[0].at("allot_start_s").is_null());
  CHECK(jobs[0].at("kept_waiting_for").is_string());
  CHECK(site.commands == 0);
}

}  // namespace allot::test
