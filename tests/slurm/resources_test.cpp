#include <random>

#include "slurm/fake_site.hpp"

namespace allot::test {
namespace {

using node_names = std::vector<std::string>;

/// Protection lasts 60 s unless a time limit says more.
struct tight_site : fake_site {
  explicit tight_site(int nodes, const std::string& more = "")
      : fake_site{nodes, "[time_slice]\nmax_min_runtime = 60\ngrace = 5\n" + more} {}

  std::uint32_t start(const slurm::job_line& line, duration work = forever) {
    const auto job = cluster.submit(line, work);
    pass(3s);
    REQUIRE(state(job) == "RUNNING");
    return job;
  }

  std::uint32_t queue(const slurm::job_line& line) {
    const auto job = cluster.submit(line);
    pass(3s);
    REQUIRE(state(job) == "PENDING");
    return job;
  }

  [[nodiscard]] std::optional<instant> latest_start(std::uint32_t job) const {
    return bridge->scheduler().explain(job).value().latest_start;
  }

  [[nodiscard]] double spare_cpus(node_id node) const {
    return static_cast<double>(bridge->scheduler().view().spare_on(node).cpus) / resource_scale;
  }

  [[nodiscard]] bool says(std::uint32_t job, const std::string& words) {
    return mentions(cluster.job(job).admin_comment, words);
  }

  /// One cycle on a snapshot that the test has made.
  void pass_seeing(slurm::snapshot seen) {
    for (const slurm::order& next : bridge->reconcile(cluster.now, std::move(seen)))
      carry_out(next);
    cluster.tick();
  }
};

TEST_CASE("jobs that start together do not overfill a node") {
  tight_site site{2};
  const auto [each_node, threads] =
      GENERATE(table<slurm::load, int>({{{7, 0}, 1}, {{1, 30'000}, 1}, {{5, 0}, 2}}));
  for (slurm::node_line& node : site.cluster.nodes) node.threads = threads;
  for (int count = 0; count < 5; ++count) site.cluster.submit({.gpus = 1, .each_node = each_node});
  site.pass(5s);
  CHECK(site.cluster.runs.size() == 4);
  CHECK(site.cluster.passed_over == 0);
}

TEST_CASE("a job short of CPUs or memory preempts a Slurm job whose GPUs it does not need") {
  tight_site site{1};
  const slurm::load most = GENERATE(slurm::load{12, 0}, slurm::load{1, 50'000});
  const auto hog = site.start({.account = "a", .gpus = 3, .each_node = most, .time_min = 1min});
  const auto small = site.start({.account = "a", .gpus = 1, .time_min = 1min});
  site.pass(70s);
  if (GENERATE(false, true)) site.restart();
  const auto job = site.cluster.submit({.account = "b", .gpus = 1, .each_node = most});
  site.pass(10s);
  CHECK(site.state(job) == "RUNNING");
  CHECK(site.state(hog) == "PENDING");
  CHECK(!site.cluster.job(small).was_requeued);
  CHECK(site.cluster.passed_over == 0);
}

TEST_CASE("a job short of CPUs reserves them, and keeps its latest start through small jobs") {
  tight_site site{1};
  site.cluster.overtime = 0s;
  site.start({.account = "a", .gpus = 3, .each_node = {10, 0}, .limit = 3min});
  const slurm::job_line wants =
      GENERATE(slurm::job_line{.account = "b", .gpus = 1, .each_node = {16, 0}},
               slurm::job_line{.account = "b", .gpus = 2, .each_gpu = {8, 0}},
               slurm::job_line{.account = "b", .exclusive = true, .gpus = 1});
  const auto job = site.queue(wants);
  const std::optional<instant> promised = site.latest_start(job);
  REQUIRE(promised);
  CHECK(site.says(job, "reserved"));
  while (site.state(job) == "PENDING" && site.cluster.now <= *promised) {
    CHECK(site.latest_start(job).value_or(never) <= *promised);
    site.cluster.submit({.account = "a", .gpus = 1, .each_node = {2, 0}, .limit = 40s}, 35s);
    site.pass(1s);
  }
  CHECK(site.state(job) == "RUNNING");
  CHECK(site.cluster.runs.size() > 2);
  CHECK(site.cluster.passed_over == 0);
}

TEST_CASE("a reservation outlasts a node's listing that is newer than the jobs'") {
  tight_site site{1};
  site.start({.account = "a", .gpus = 1, .each_node = {10, 0}, .limit = 1h});
  const auto job = site.queue({.account = "b", .gpus = 1, .each_node = {16, 0}});
  const std::optional<instant> promised = site.latest_start(job);
  REQUIRE(promised);
  const auto filler =
      site.cluster.submit({.account = "a", .gpus = 1, .each_node = {4, 0}, .limit = 1min});
  site.cluster.starts_jobs = false;
  site.pass(1s);
  slurm::snapshot torn = site.cluster.look();
  site.cluster.starts_jobs = true;
  site.cluster.tick();
  REQUIRE(site.state(filler) == "RUNNING");
  torn.nodes = site.cluster.look().nodes;
  site.pass_seeing(torn);
  CHECK(site.latest_start(job) == promised);
  CHECK(site.spare_cpus(0) == 2);
}

TEST_CASE("a job that borrows reserved CPUs leaves the reservation, whichever GPU Slurm picks") {
  tight_site site{1};
  site.start({.account = "a", .gpus = 1, .each_node = {10, 0}, .limit = 1h});
  const auto job = site.queue({.account = "b", .gpus = 2, .each_node = {16, 0}});
  const auto reserved = [&] {
    const facts view = site.bridge->scheduler().view();
    REQUIRE(view.find(job)->has_claim());
    return view[view.find(job)->claim];
  };
  const claim_record before = reserved();
  site.cluster.picks_highest = GENERATE(false, true);
  const auto borrower = site.start({.account = "a", .gpus = 1, .each_node = {4, 0}, .limit = 1min});
  CHECK(reserved().gpus == before.gpus);
  CHECK(reserved().promised_by == before.promised_by);
  const facts view = site.bridge->scheduler().view();
  CHECK(view[view.find(borrower)->run].gpus.overlaps(reserved().to_clear()));
}

TEST_CASE("a job that release 1 held for its CPUs is taken over, and gets its reason anew") {
  tight_site site{1};
  site.start({.gpus = 1, .each_node = {10, 0}, .limit = 1h});
  const auto job = site.cluster.submit({.gpus = 1, .each_node = {10, 0}});
  site.cluster.job(job).admin_comment =
      "allot: no node that it may use has the CPUs and memory free";
  site.restart();
  site.pass(2s);
  CHECK(site.says(job, "reserved"));
  site.cluster.finish(1, "COMPLETED");
  site.pass(2s);
  CHECK(site.state(job) == "RUNNING");
}

TEST_CASE("what other Slurm work has of a node is taken, and nobody is preempted for it") {
  tight_site site{1};
  const auto ours = site.start({.account = "a", .gpus = 1, .each_node = {2, 0}, .time_min = 1min});
  const auto other = site.start({.partition = "other", .gpus = 1, .each_node = {6, 0}});
  site.cluster.nodes[0].allocated.cpus = 3;
  const auto job = site.queue({.account = "b", .gpus = 1, .each_node = {8, 0}});
  site.pass(90s);
  CHECK(site.spare_cpus(0) == 5);
  CHECK(site.says(job, "lack the CPUs"));
  site.cluster.finish(other, "COMPLETED");
  site.pass(3s);
  CHECK(site.state(job) == "RUNNING");
  CHECK(!site.cluster.job(ours).was_requeued);
}

TEST_CASE("a node that runs short of CPUs is passed over by jobs that already wait") {
  fake_site site{2};
  const auto first = site.cluster.submit({.gpus = 16});
  const auto waiting = site.cluster.submit({.gpus = 1});
  site.pass(3s);
  site.cluster.nodes[0].allocated.cpus = 16;
  site.cluster.finish(first, "COMPLETED");
  site.pass(3s);
  CHECK(site.cluster.job(waiting).nodes == node_names{"n2"});
}

TEST_CASE("what Slurm gives a replica is taken") {
  tight_site site{1, "[[services]]\nname = 'chat'\nmin_gpus = 1\nmax_gpus = 1\ncommand = ['true']"};
  site.pass(5s);
  REQUIRE(site.state(1) == "RUNNING");
  CHECK(site.spare_cpus(0) == 15);
  CHECK(site.says(site.queue({.gpus = 1, .each_node = {16, 0}}), "lack the CPUs"));
}

TEST_CASE("a run counts as what Slurm gave it, so preempting it frees all that") {
  tight_site site{1};
  const auto hog = site.cluster.submit({.account = "a", .gpus = 1, .time_min = 1min});
  site.cluster.starts_jobs = false;
  site.pass(1s);
  site.cluster.starts_jobs = true;
  site.cluster.tick();
  site.cluster.job(hog).granted.value().at(0).held.cpus = 12;
  site.pass(70s);
  CHECK(site.spare_cpus(0) == 4);
  site.start({.account = "b", .gpus = 1, .each_node = {4, 0}}, 4s);
  const auto job = site.cluster.submit({.account = "b", .gpus = 1, .each_node = {15, 0}});
  site.pass(20s);
  CHECK(site.state(job) == "RUNNING");
  // It waits as what it asks for, which fits beside the other.
  CHECK((site.cluster.job(hog).was_requeued && site.state(hog) == "RUNNING"));
}

TEST_CASE("a job that takes much of each node can span nodes unevenly") {
  tight_site site{2};
  site.start({.gpus = 12, .each_node = {12, 60'000}});
  CHECK(near(site.spare_cpus(1), 4, 1e-6));
  site.start({.gpus = 4, .each_node = {4, 4000}});
  CHECK(site.cluster.passed_over == 0);
}

TEST_CASE("memory holds no job back where Slurm does not count it, unless no node has as much") {
  tight_site site{1};
  site.cluster.settings.counts_memory = false;
  for (int count = 0; count < 3; ++count) site.start({.gpus = 1, .each_node = {1, 60'000}});
  CHECK(site.says(site.queue({.gpus = 1, .each_node = {1, 100'000}}), "too few nodes suit"));
}

TEST_CASE("a job that only a larger node can hold has a latest start there") {
  tight_site site{2};
  site.cluster.nodes[1].total.cpus = 32;
  const auto first = site.start({.gpus = 1, .each_node = {20, 0}, .limit = 1h});
  CHECK(site.cluster.job(first).nodes == node_names{"n2"});
  CHECK(site.latest_start(site.queue({.gpus = 1, .each_node = {20, 0}})));
}

TEST_CASE("a job that takes all of a node gets all of a larger one too") {
  tight_site site{2};
  site.cluster.nodes[1].total = {32, 200'000};
  site.start({.gpus = 8, .required = {"n1"}, .limit = 1h});
  site.cluster.nodes[1].allocated = {1, 1000};
  const bool exclusive = GENERATE(false, true);
  const auto job = site.cluster.submit({.exclusive = exclusive, .gpus = 1});
  const auto second = site.cluster.submit({.exclusive = exclusive, .gpus = 1});
  for (const auto each : {job, second}) site.cluster.set_each_node(each, {1, exclusive ? 1000 : 0});
  site.pass(5s);
  CHECK(site.state(job) == "PENDING");
  site.cluster.nodes[1].allocated = {};
  site.pass(5s);
  CHECK(site.cluster.runs.size() == 2);
  CHECK(site.cluster.passed_over == 0);
}

TEST_CASE("a job with --mem=0 preempts for the memory, on nodes that differ a little") {
  tight_site site{2};
  site.cluster.nodes[1].total.memory += 2;
  site.start({.account = "a", .gpus = 8, .required = {"n1"}, .limit = 1h});
  site.start({.account = "a", .gpus = 1, .time_min = 1min});
  const auto job = site.cluster.submit({.account = "b", .gpus = 1});
  site.cluster.set_each_node(job, {1, 0});
  site.pass(80s);
  CHECK(site.cluster.job(job).nodes == node_names{"n2"});
  CHECK(site.cluster.passed_over == 0);
}

TEST_CASE("a job that no node could hold is refused, until it or the nodes change") {
  tight_site site{2};
  const auto job = site.queue({.gpus = 1, .each_node = {20, 0}});
  CHECK(site.says(job, "refused: the job needs 20 CPUs"));
  SECTION("it asks for less") { site.cluster.set_each_node(job, {16, 1000}); }
  SECTION("a node grows") { site.cluster.nodes[0].total.cpus = 20; }
  SECTION("a node joins") {
    site.cluster.nodes.push_back({.name = "n3", .gpus = 8, .total = {20, 64'000}});
  }
  site.pass(3s);
  CHECK(site.state(job) == "RUNNING");
}

TEST_CASE("a waiting job whose CPUs change keeps its age, and one that grows loses it") {
  tight_site site{1};
  site.cluster.nodes[0].allocated.cpus = 12;
  const auto job = site.queue({.gpus = 1, .each_node = {8, 0}});
  const auto record = [&] { return site.bridge->scheduler().view().find(job); };
  const instant since = record()->since;
  site.cluster.set_each_node(job, {100, 1000});
  site.pass(2s);
  CHECK(record() == nullptr);
  for (const std::int64_t cpus : {10, 6}) {
    site.cluster.set_each_node(job, {cpus, 1000});
    site.pass(2s);
    REQUIRE(record() != nullptr);
    CHECK((record()->per_gpu.cpus == cpus * resource_scale && record()->since == since));
  }
  site.cluster.job(job).gpus = 2;
  site.pass(2s);
  CHECK(record()->since > since);
}

TEST_CASE("a busy node that changes size works on, and has its new size once it is idle") {
  tight_site site{2};
  site.start({.gpus = 8, .required = {"n2"}, .limit = 1h});
  const auto first = site.start({.gpus = 1, .each_node = {4, 0}, .limit = 1h});
  const std::int64_t cpus = GENERATE(8, 32);
  site.cluster.nodes[0].total.cpus = cpus;
  const auto second = site.start({.gpus = 1, .each_node = {2, 0}, .limit = 1h});
  CHECK(site.spare_cpus(0) == (cpus == 8 ? 2 : 10));
  CHECK(site.bridge->warnings().empty() == (cpus == 8));
  site.cluster.finish(first, "COMPLETED");
  site.cluster.finish(second, "COMPLETED");
  site.start({.gpus = 1, .each_node = {cpus, 0}});
  CHECK(site.spare_cpus(2) == 0);
  CHECK(site.bridge->scheduler().view().healthy_gpus() == 16);
  CHECK(site.bridge->warnings().empty());
}

TEST_CASE("in shadow, a job's own CPUs are not in its way, and those of others are") {
  tight_site site{1};
  site.restart(true);
  site.pass(1s);
  const auto submit = [&](const char* account) {
    const auto job = site.cluster.submit({.account = account, .gpus = 1, .each_node = {12, 0}});
    site.cluster.job(job).held = false;
  };
  submit("a");
  site.pass_without_allot(1s);
  site.pass(3s);
  CHECK(mentions(site.bridge->shadow().report(false), "kept 0 waiting"));
  submit("b");
  site.pass(70s);
  CHECK(mentions(site.bridge->shadow().report(false), "for job 2"));
  CHECK(site.commands == 0);
}

TEST_CASE("Slurm has room for every job that allot releases, whatever its CPUs and memory") {
  std::mt19937 dice{GENERATE(1U, 2U, 3U, 4U)};
  const auto up_to = [&](unsigned most) { return static_cast<int>(1 + dice() % most); };
  tight_site site{3};
  site.cluster.nodes[0].allocated = {3, 5001};
  site.cluster.nodes[1].threads = 2;
  site.cluster.nodes[2].total = {24, 100'001};
  for (int count = 0; count < 40; ++count) {
    const int nodes = up_to(5) == 1 ? 2 : 1;
    site.cluster.submit({.account = up_to(2) == 1 ? "a" : "b",
                         .exclusive = up_to(10) == 1,
                         .gpus = nodes * up_to(7),
                         .min_nodes = nodes,
                         .each_node = {up_to(16), up_to(64'000)},
                         .time_min = 1min},
                        std::chrono::seconds{up_to(55)});
    site.pass(5s);
    if (up_to(10) == 1) site.restart();
  }
  site.pass(30min);
  for (const slurm::job_line& line : site.cluster.jobs) CHECK(line.state == "COMPLETED");
  CHECK(site.cluster.passed_over == 0);
}

}  // namespace
}  // namespace allot::test
