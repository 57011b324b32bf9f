#include <fcntl.h>

#include "node/scripts.hpp"

namespace allot::test {
namespace {

std::string site_command(const std::string& script, const std::string& more = "") {
  return "[runtime]\non_event = ['sh', '-c', '" + script + "']\n" + more;
}

bool comes_to_hold(const test_daemon& node, const std::string& file, const std::string& text) {
  static_cast<void>(eventually([&] { return node.read(file).find(text) != std::string::npos; }));
  return mentions(node.read(file), text);
}

bool daemon_logs(test_daemon& node, const std::string& text) {
  static_cast<void>(
      eventually([&] { return node.process().err().find(text) != std::string::npos; }));
  return mentions(node.process().err(), text);
}

}  // namespace

TEST_CASE("the site's command and a job's own hear of its start, notice and end") {
  const std::string facts =
      "echo $ALLOT_EVENT $ALLOT_JOB_ID \"$ALLOT_JOB_NAME\" $ALLOT_JOB_STATE $ALLOT_JOB_ON "
      "$ALLOT_EXIT_CODE";
  test_daemon node{{.config = site_command(facts + " >> site")}};
  const std::string id = node.submit(
      "trap '' TERM; " + until_file("go") + "; exit 3",
      {"--gpus", "2", "--name", "$(id)", "--on-event", facts + " $ALLOT_REASON >> own"});
  static_cast<void>(node.await_line("go.pid"));
  REQUIRE(comes_to_hold(node, "own", "start 1 $(id) running 0-1 it is funded\n"));
  REQUIRE(comes_to_hold(node, "site", "start 1 $(id) running 0-1\n"));
  CHECK(node.allot({"cancel", id}).code == 0);
  REQUIRE(comes_to_hold(node, "own", "notice 1 $(id) leaving 0-1 it was cancelled by"));
  REQUIRE(comes_to_hold(node, "site", "notice"));
  REQUIRE(eventually([&] { return mentions(node.allot({"logs", id}).out, "allot: notice at "); }));

  // The next daemon repeats nothing, and tells of the end that it finds.
  node.stop(SIGTERM);
  node.write("go", "");
  node.start();
  CHECK(comes_to_hold(node, "own", "end 1 $(id) cancelled 3 it was cancelled by"));
  CHECK(comes_to_hold(node, "site", "end 1 $(id) cancelled 3\n"));
  CHECK(std::ranges::count(node.read("site"), '\n') == 3);
}

TEST_CASE("a time limit's notice is an event, and so is the end of a job that never ran") {
  const test_daemon node;
  const std::string tell = "echo $ALLOT_EVENT $ALLOT_JOB_STATE $ALLOT_REASON >> events";
  const std::string first = node.submit("trap '' TERM; " + until_file("go") + "; exit 1",
                                        {"--time-limit", "100ms", "--on-event", tell});
  node.submit("true", {"--after", first, "--on-event", tell});
  CHECK(comes_to_hold(node, "events", "notice leaving it reached its time limit\n"));
  node.write("go", "");
  CHECK(comes_to_hold(node, "events", "end cancelled it was to follow job 1"));
}

TEST_CASE("a job's command runs as its owner with their environment, and the site's does not") {
  if (!can_be_other_users()) return;
  const std::string who = "echo $(id -u) $ALLOT_JOB_USER $MINE";
  test_daemon node{{.config = site_command(who + " >> site")}};
  node.options.environment = {"MINE=yes"};
  node.submit("true", {"--on-event", who + " $(id -G) >> own"}, user_number(61001, {61100}));
  CHECK(node.await_line("own") == "61001 61001 yes 61001 61100");
  CHECK(node.await_line("site") == "0 61001");
}

TEST_CASE("a command that hangs delays no job, nor the next event") {
  const std::string hangs = "echo $ALLOT_EVENT $ALLOT_JOB_ID >> events; exec sleep 600";
  const test_daemon node{one_gpu(site_command(hangs, "on_event_timeout = '1h'\n"))};
  node.submit("true", {"--array", "1-3", "--on-event", "exec sleep 600"});
  CHECK(node.allot({"wait", "1-3"}).code == 0);
  CHECK(comes_to_hold(node, "events", "end 3\n"));
}

TEST_CASE("a command that fails or takes too long is reported to whoever gave it") {
  test_daemon node{{.config = site_command("sleep 600", "on_event_timeout = '200ms'\n")}};
  const std::string id = node.submit("true", {"--on-event", "echo secret >&2; exit 4"});
  CHECK(daemon_logs(node, "on_event failed at the end of job 1: it was killed after 200ms"));
  CHECK(comes_to_hold(node, "state/logs/1.log", "allot: --on-event failed at the end: it "));
  CHECK_FALSE(mentions(node.process().err(), "secret"));
  CHECK(node.state_of(id) == "completed");
}

TEST_CASE("a daemon that stops lets commands finish, and reports those that do not") {
  test_daemon node{{.config = site_command("sleep 600")}};
  const std::string id =
      node.submit("true", {"--on-event", "sleep 0.3; echo $ALLOT_EVENT >> events"});
  REQUIRE(node.allot({"wait", id}).code == 0);
  const reply stopped = node.stop(SIGTERM);
  CHECK(stopped.code == 0);
  CHECK(mentions(node.read("events"), "end\n"));
  CHECK(mentions(stopped.err, "at the end of job 1: it was killed, since the daemon stopped"));
}

TEST_CASE("the daemon logs a line for each event") {
  test_daemon node{one_gpu()};
  node.submit("test -e go && exit; " + until_file("never"),
              {"--resumable", "--min-runtime", "0", "--name", "two\nlines"});
  static_cast<void>(node.await_line("never.pid"));
  CHECK(node.allot({"run", "--", "sh", "-c", "touch go; exit 5"}).code == 5);
  CHECK(node.allot({"wait", "1"}).code == 0);
  CHECK(node.allot({"drain"}).code == 0);
  const std::string log = node.process().err();
  std::size_t at = 0;
  for (const char* event :
       {"submitted job 1", "starts on GPU 0", "submitted job 2", "has notice: it ran unfunded",
        "job 1 waits again", "ends as failed: it exited with 5", "attempt 2", "ends as completed",
        "drained GPU 0"}) {
    INFO(log << " lacks " << event);
    at = log.find(event, log.find('\n', at));
    REQUIRE(at != std::string::npos);
  }
  CHECK_FALSE(mentions(log, "\nlines"));
}

TEST_CASE("a daemon whose log nobody reads goes on") {
  test_daemon node{{.start = false}};
  const runtime::pipe_ends log = runtime::open_pipe();
  REQUIRE(::fcntl(log.write.get(), F_SETPIPE_SZ, 4096) > 0);
  child_process daemon{node.command({"serve", "--virtual-gpus", "1"}), log.write.get()};
  REQUIRE(eventually([&] { return node.allot({"drain"}).code == 0; }));
  node.submit("true", {"--array", "1-2000"});
  CHECK(node.allot({"cancel", "--mine"}).code == 0);
  CHECK_FALSE(runtime::read_some(log.read.get()).empty());
  CHECK(node.allot({"restore"}).code == 0);
  CHECK(mentions(runtime::read_some(log.read.get()), "lines are left out"));
  daemon.signal(SIGTERM);
  CHECK(daemon.finish().code == 0);
}

}  // namespace allot::test
