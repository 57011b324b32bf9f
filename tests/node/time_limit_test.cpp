#include "node/scripts.hpp"

namespace allot::test {
namespace {

const char* const brief_slices = "[time_slice]\nmax_min_runtime = \"100ms\"\n";

double protected_seconds(const test_daemon& node, const std::string& id) {
  REQUIRE(node.reaches(id, "running"));
  const nlohmann::json job = node.job(id);
  return job.at("protected_until_s").get<double>() - job.at("started_s").get<double>();
}

}  // namespace

TEST_CASE("a time limit protects a job that is not resumable, unless it gives a minimum runtime") {
  test_daemon node;
  const words jobs{node.submit("sleep 600", {"--time-limit", "2d"}),
                   node.submit("sleep 600", {"--time-limit", "2d", "--min-runtime", "2h"}),
                   node.submit("sleep 600", {"--time-limit", "2d", "--resumable"}),
                   node.submit("sleep 600", {"--time-limit", "8d"})};
  if (GENERATE(false, true)) {
    REQUIRE(node.reaches(jobs.back(), "running"));
    node.stop(SIGKILL);
    node.start();
  }
  CHECK(near(protected_seconds(node, jobs[0]), 48 * 3600, 1));
  CHECK(near(protected_seconds(node, jobs[1]), 2 * 3600, 1));
  CHECK(near(protected_seconds(node, jobs[2]), 3600, 1));
  CHECK(near(protected_seconds(node, jobs[3]), 8 * 3600, 1));
}

TEST_CASE("a run keeps its protection through restarts under a lower max_time_limit") {
  test_daemon node{one_gpu(brief_slices)};
  const std::string job = node.submit("sleep 600", {"--time-limit", "2d"});
  REQUIRE(node.reaches(job, "running"));
  node.write("allot.toml", brief_slices + std::string{"max_time_limit = \"1h\"\n"});
  for (int restarts = 0; restarts < 2; ++restarts) {
    node.stop(SIGKILL);
    node.start();
    CHECK(near(protected_seconds(node, job), 48 * 3600, 1));
  }
  CHECK(mentions(node.allot({"submit", "--time-limit", "2d", "--", "true"}).err, "is above"));
}

TEST_CASE("a job runs to its limit through a drain or a rival, and has then timed out") {
  const test_daemon node{one_gpu(brief_slices)};
  const std::string job = node.submit(until_file("never"), {"--time-limit", "1s"});
  REQUIRE(eventually([&] { return node.job(job).at("attempt") == 1; }));
  if (GENERATE(false, true)) {
    CHECK(node.allot({"drain"}).code == 0);
  } else {
    node.submit("true", {"--account", "rival"});
  }
  CHECK(refused(node.allot({"wait", job}), 143, "it reached its time limit of 1s"));
  CHECK(node.state_of(job) == "timed_out");
  CHECK(mentions(node.allot({"logs", job}).out, ": it reached its time limit; SIGTERM now"));
}

TEST_CASE("submit tells a job that could be ended why, and how to avoid it") {
  const test_daemon node{{.config = "[budgets]\nfree = 1\n"
                                    "capped = { share = 1, cap_gpu_hours = 10 }\n"}};
  int jobs = 0;
  const auto told = [&](words flags, const std::string& account = "free") {
    flags.insert(flags.begin(), {"submit", "--account", account});
    flags.insert(flags.end(), {"--", "true"});
    const reply answer = node.allot(flags);
    CHECK(answer.out == std::to_string(++jobs) + "\n");
    return answer.err;
  };
  CHECK(mentions(told({}),
                 "no time limit protects it, so after 8h it can be ended as a last resort. To "
                 "avoid that, give it a --time-limit of up to 7d, or --resumable"));
  CHECK(mentions(told({"--time-limit", "8d"}), "8d is above max_time_limit, 7d"));
  CHECK(mentions(told({"--time-limit", "2d", "--min-runtime", "1h"}), "and no --min-runtime"));
  CHECK(mentions(told({"--time-limit", "2d"}, "capped"), "give it a shorter --time-limit"));
  CHECK(mentions(told({"--time-limit", "2d"}), "will run to its end, or to its time limit of 2d"));
  for (const words& safe : {words{"--time-limit", "2d"}, words{"--resumable"},
                            words{"--time-limit", "1h", "--min-runtime", "2h"}}) {
    CHECK_FALSE(mentions(told(safe), "To avoid"));
  }
}

TEST_CASE("with max_time_limit at 0, a limit protects nothing, and submit suggests none") {
  const test_daemon node{one_gpu("[time_slice]\nmax_time_limit = \"0s\"\n")};
  const reply answer = node.allot({"submit", "--time-limit", "2d", "--", "sleep", "600"});
  CHECK(mentions(answer.err, "To avoid that, give it --resumable"));
  CHECK(near(protected_seconds(node, "1"), 8 * 3600, 1));
}

TEST_CASE("a restart keeps the extra charge for a time limit, even once the job is pruned") {
  test_daemon node{
      one_gpu(brief_slices + std::string{"time_limit_cost = 3\n[runtime]\nkeep = \"200ms\"\n"})};
  const reply ended = node.allot({"run", "--time-limit", "1h", "--", "sleep", "0.5"});
  REQUIRE(ended.code == 0);
  REQUIRE(eventually([&] { return node.queue().at("jobs").empty(); }));
  node.stop(SIGKILL);
  node.start();
  CHECK(charged_seconds(node) >= 0.1 + 3 * 0.4 - 0.01);
}

}  // namespace allot::test
