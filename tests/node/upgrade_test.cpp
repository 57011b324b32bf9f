#include <fcntl.h>

#include "hosts/node/run_order.hpp"
#include "node/trainer.hpp"

namespace allot::test {
namespace {

/// Stops the daemon, and leaves its tables and its first run's report as release 1 would have.
/// Returns the run's supervisor.
pid_t pass_for_release_1(test_daemon& node) {
  static_cast<void>(node.await_line("up"));
  node.stop(SIGTERM);
  edit_store(node, "DROP INDEX runs_by_job");
  const std::map<std::string, words> later_columns{
      {"runs", {"protecting_limit", "noticed", "launched", "exit_code", "note"}},
      {"jobs", {"elapsed", "held_by", "held_at", "account"}},
      {"submissions", {"origin"}}};
  for (const auto& [table, columns] : later_columns) {
    const std::string drop = "ALTER TABLE " + table + " DROP COLUMN ";
    for (const std::string& column : columns) edit_store(node, (drop + column).c_str());
  }
  edit_store(node, "UPDATE schema_versions SET version = 1 WHERE part = 'node'");
  const std::string path = node.state() + "/runs/1.report";
  runtime::run_report report = runtime::run_report::decode(runtime::read_file(path));
  report.orderly = false;
  REQUIRE(report.write(runtime::descriptor{::open(path.c_str(), O_WRONLY)}.get()));
  return report.supervisor;
}

/// Such a supervisor would signal every process, if it were let run.
bool is_paused(pid_t supervisor) {
  return eventually([&] {
    return runtime::read_file("/proc/" + std::to_string(supervisor) + "/stat").find(") T ") !=
           std::string::npos;
  });
}

}  // namespace

TEST_CASE("a job adopted from release 1 saves on notice, and queues again") {
  test_daemon node{one_gpu()};
  if (!write_trainer(node)) return;
  node.write("hold", "");
  const std::string job =
      node.submit("test -e saved || exec ./train", {"--resumable", "--min-runtime", "0"});
  const pid_t supervisor = pass_for_release_1(node);
  node.start();
  const std::string next = node.submit("test -e saved");
  static_cast<void>(node.await_line("heard"));
  CHECK(is_paused(supervisor));
  if (GENERATE(false, true)) {
    node.stop(SIGKILL);
    node.start();
  }
  CHECK(node.state_of(job) == "leaving");
  std::filesystem::remove(node.folder() / "hold");
  CHECK(node.allot({"wait", next, job}).code == 0);
  CHECK(node.job(job).at("attempt") == 2);
  CHECK(node.read("saved") == "SIGTERM\n");
  CHECK(mentions(node.allot({"logs", job}).out, "allot: notice at "));
  CHECK(eventually([&] { return std::filesystem::is_empty(node.state() + "/runs"); }));
}

TEST_CASE("what release 1's own daemon started and queued goes on, and takes the new commands") {
  const std::string release = runtime::environment_value("ALLOT_RELEASE_1");
  if (release.empty()) {
    WARN("Skipped: ALLOT_RELEASE_1 names no build of release 1");
    return;
  }
  test_daemon node{{.arguments = {"--virtual-gpus", "1"}, .binary = release + "/allot"}};
  CHECK(node.allot({"run", "--", "true"}).code == 0);
  const std::string runs = node.submit(until_file("go") + "; exit 3", {"--time-limit", "1h"});
  const std::string waits = node.submit("echo waited", {"--array", "1-2"});
  static_cast<void>(node.await_line("go.pid"));
  node.options.binary = program();
  CHECK(refused(node.allot({"submit", "--memory", "1G", "true"}), 1, "another version of allot"));
  node.stop(SIGTERM);
  node.start();
  CHECK(node.state_of(runs) == "running");
  CHECK(refused(node.allot({"update", runs, "--time-limit", "2h"}), 2, "an older allot"));
  CHECK(node.allot({"update", waits, "--priority", "2"}).code == 0);
  CHECK(refused(node.allot({"rerun", "1"}), 2, "was not kept"));
  node.write("go", "");
  CHECK(node.allot({"wait", runs}).code == 3);
  CHECK(node.allot({"logs", "-f", waits}).out == "waited\n");
  CHECK(node.allot({"wait", node.allot({"rerun", runs}).out}).code == 3);
  CHECK(shown(node, "1").at("runs").size() == 1);
}

TEST_CASE("a job adopted from release 1 may end by itself, and its deputy goes too") {
  test_daemon node{one_gpu()};
  const std::string job = node.submit("echo > up; " + until_file("go") + "; exit 3");
  pass_for_release_1(node);
  node.start();
  const std::string report = node.state() + "/runs/1.deputy.report";
  pid_t deputy = 0;
  REQUIRE(eventually([&] {
    deputy = runtime::run_report::decode(runtime::read_file(report)).supervisor;
    return deputy != 0;
  }));
  node.write("go", "");
  CHECK(node.allot({"wait", job}).code == 3);
  CHECK(node.state_of(job) == "failed");
  CHECK(eventually([&] { return !is_alive(deputy); }));
}

TEST_CASE("a supervisor from release 1 takes over again if its deputy is killed") {
  test_daemon node{one_gpu()};
  const std::string job = node.submit("trap 'echo > heard' TERM; echo > up; " + until_file("go"));
  const pid_t supervisor = pass_for_release_1(node);
  node.start();
  CHECK(node.allot({"cancel", job}).code == 0);
  static_cast<void>(node.await_line("heard"));
  REQUIRE(is_paused(supervisor));
  const pid_t deputy =
      runtime::run_report::decode(node.read("state/runs/1.deputy.report")).supervisor;
  REQUIRE(deputy > 0);
  ::kill(deputy, SIGKILL);
  node.write("go", "");
  CHECK(node.reaches(job, "cancelled"));
}

}  // namespace allot::test
