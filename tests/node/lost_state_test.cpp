#include "node/scripts.hpp"

namespace allot::test {
namespace {

reply serve_again(const test_daemon& node) { return node.allot({"serve", "--virtual-gpus", "1"}); }

}  // namespace

TEST_CASE("a lost database stops the daemon, and going on reuses neither an id nor a GPU") {
  test_daemon node{one_gpu()};
  CHECK(node.allot({"run", "--", "echo", "one"}).code == 0);
  const std::string runs = node.submit(until_file("go") + "; exit 4");
  node.submit("true");
  static_cast<void>(node.await_line("go.pid"));
  node.stop(GENERATE(SIGTERM, SIGKILL));
  const bool missing = GENERATE(false, true);
  node.write("state/allot.db", "");
  if (missing) std::filesystem::remove(node.state() + "/allot.db");
  for (int tries = 0; tries < 2; ++tries) {
    const reply refusal = serve_again(node);
    CHECK(refused(refusal, 1, missing ? "allot.db is missing" : "allot.db is empty"));
    CHECK(mentions(refusal.err, "/state/accept-loss`"));
  }

  node.write("state/accept-loss", "");
  node.start();
  const std::string next = node.submit("test -e go");
  CHECK(next == "4");
  CHECK_FALSE(std::filesystem::exists(node.state() + "/accept-loss"));
  restart(node);
  CHECK(node.state_of(runs) == "running");
  CHECK(node.state_of(next) == "waiting");
  node.write("go", "");
  CHECK(node.allot({"wait", runs}).code == 4);
  CHECK(node.allot({"wait", next}).code == 0);
  CHECK(node.read("state/logs/1.log") == "one\n");
  CHECK(refused(node.allot({"rerun", runs}), 2, "was not kept"));
}

TEST_CASE("jobs that a damaged journal has lost are noticed, though they never ran") {
  test_daemon node{one_gpu()};
  REQUIRE(node.allot({"drain"}).code == 0);
  node.submit("true");
  const std::string journal = node.state() + "/allot.db-wal";
  const std::uintmax_t sound = std::filesystem::file_size(journal);
  node.submit("true", {"--array", "1-2"});
  node.stop(SIGKILL);
  std::filesystem::resize_file(journal, sound + 100);
  CHECK(refused(serve_again(node), 1, "allot.db lacks jobs 2-3, which were acknowledged"));
  node.write("state/accept-loss", "");
  node.start();
  CHECK(node.state_of("1") == "waiting");
  CHECK(node.submit("true") == "4");
}

TEST_CASE("a job whose start a damaged journal has lost is not started again") {
  test_daemon node{one_gpu()};
  REQUIRE(node.allot({"drain"}).code == 0);
  const std::string id = node.submit("echo once >> ran; " + until_file("go"), {"--name", "kept"});
  const std::string journal = node.state() + "/allot.db-wal";
  const std::uintmax_t sound = std::filesystem::file_size(journal);
  REQUIRE(node.allot({"restore"}).code == 0);
  static_cast<void>(node.await_line("go.pid"));
  node.stop(SIGKILL);
  std::filesystem::resize_file(journal, sound);
  CHECK(refused(serve_again(node), 1, "lacks the newest starts"));
  node.write("state/accept-loss", "");
  node.start();
  CHECK(node.allot({"restore"}).code == 0);
  node.write("go", "");
  CHECK(node.allot({"wait", id}).code == 0);
  CHECK(node.job(id).at("name") == "kept");
  CHECK(node.read("ran") == "once\n");
}

TEST_CASE("a backup that has every job needs no consent, and a file of garbage is named") {
  test_daemon node{one_gpu()};
  CHECK(node.allot({"run", "--", "echo", "one"}).code == 0);
  node.stop(SIGTERM);
  const std::string backup = node.read("state/allot.db");
  node.write("state/allot.db", std::string(8192, 'x'));
  CHECK(refused(serve_again(node), 1, "allot.db: file is not a database; put a backup"));
  node.write("state/allot.db", backup);
  node.start();
  CHECK(node.state_of("1") == "completed");
}

TEST_CASE("clients give up on a stopped daemon, and what they gave up on is not done") {
  test_daemon node{one_gpu()};
  const std::string id = node.submit(until_file("go"));
  node.process().signal(SIGSTOP);
  child_process submits{node.command({"submit", "--", "true"})};
  child_process runs{node.command({"run", "--", "true"})};
  child_process waits{node.command({"wait", id})};
  child_process follows{node.command({"logs", "-f", id})};
  for (child_process* client : {&submits, &runs, &waits, &follows}) {
    CHECK(refused(client->finish(), 1, "the daemon does not answer"));
  }
  node.process().signal(SIGCONT);
  CHECK(node.queue().at("jobs").size() == 1);
}

}  // namespace allot::test
