#include <set>

#include "client/call.hpp"
#include "node/scripts.hpp"

namespace allot::test {
namespace {

/// A drained machine, and a job for each name that writes it to `order`.
void queue_names(const test_daemon& node, const words& names) {
  REQUIRE(node.allot({"drain"}).code == 0);
  for (const std::string& name : names) node.submit("echo " + name + " >> order", {"--name", name});
}

}  // namespace

TEST_CASE("an update changes a waiting job at once, and outlasts a restart") {
  test_daemon node{one_gpu()};
  queue_names(node, {"a", "b", "c"});
  CHECK(node.allot({"update", "3", "--priority", "5", "--name", "urgent"}).code == 0);
  const reply limited = node.allot({"update", "2", "--time-limit", "2d"});
  CHECK(mentions(limited.err, "job 2 will run to its end, or to its time limit of 2d"));
  if (GENERATE(false, true)) restart(node);
  CHECK(node.job("3").at("name") == "urgent");
  CHECK(node.allot({"restore"}).code == 0);
  CHECK(node.allot({"wait", "1-3"}).code == 0);
  CHECK(node.read("order") == "c\na\nb\n");
}

TEST_CASE("a job keeps its age through an update unless it grows, held or not") {
  test_daemon node{one_gpu()};
  queue_names(node, {"a", "b", "c"});
  const bool held = GENERATE(false, true);
  if (held) CHECK(node.allot({"hold", "1-3"}).code == 0);
  CHECK(node.allot({"update", "1", "--time-limit", "2d"}).code == 0);
  CHECK(node.allot({"update", "2", "--min-runtime", "1h"}).code == 0);
  if (held) CHECK(node.allot({"release", "1-3"}).code == 0);
  restart(node);
  CHECK(node.allot({"restore"}).code == 0);
  CHECK(node.allot({"wait", "1-3"}).code == 0);
  CHECK(node.read("order") == "b\nc\na\n");
}

TEST_CASE("a refused update changes none of its jobs") {
  const test_daemon node{{.config = "[budgets]\nvision = 1\n"}};
  const std::string runs = node.submit(until_file("go"), {"--gpus", "4"});
  const std::string waits = node.submit("true");
  const std::string follows = node.submit("true", {"--after", waits});
  const std::string cancelled = node.submit("true");
  REQUIRE(node.allot({"cancel", cancelled}).code == 0);
  static_cast<void>(node.await_line("go.pid"));
  const auto refuses = [&](words change, std::string_view why) {
    change.insert(change.begin(), "update");
    return refused(node.allot(change), 2, why);
  };
  CHECK(refuses({waits, "--gpus", "9"}, "needs 9 GPUs"));
  CHECK(refuses({follows, "--gpus", "9"}, "needs 9 GPUs"));
  CHECK(refuses({waits, "--account", "visoin"}, "did you mean \"vision\""));
  CHECK(refuses({waits, runs, "--priority", "5"}, "job 1 is running, so its --priority cannot"));
  CHECK(refuses({waits, "--after", follows}, "would then wait for itself"));
  CHECK(refuses({waits, "--after", cancelled}, "did not complete"));
  CHECK(refuses({waits, "--after", "99"}, "no job 99"));
  CHECK(refuses({waits}, "say what to change"));
  CHECK(refuses({cancelled, "--priority", "5"}, "waits or runs"));
  CHECK(shown(node, waits).at("priority") == 1);
  node.write("go", "");
  CHECK(node.allot({"wait", "1-3"}).code == 0);
}

TEST_CASE("an update of one job of an array leaves the others, and can change what it follows") {
  test_daemon node;
  const std::string first = node.submit(until_file("never"));
  const std::string second = node.submit(until_file("go"));
  node.submit("echo $CUDA_VISIBLE_DEVICES", {"--array", "1-2", "--after", first});
  CHECK(node.allot({"update", "4", "--gpus", "2", "--after", second}).code == 0);
  if (GENERATE(false, true)) restart(node);
  CHECK(node.job("3").at("gpus") == 1);
  CHECK(node.allot({"cancel", first}).code == 0);
  CHECK(node.reaches("3", "cancelled"));
  CHECK(node.state_of("4") == "held");
  node.write("go", "");
  CHECK(mentions(node.allot({"logs", "-f", "4"}).out, ","));
}

TEST_CASE("an updated job keeps its command when the rest of its array is pruned") {
  test_daemon node{one_gpu("[runtime]\nkeep = \"200ms\"\n")};
  REQUIRE(node.allot({"drain"}).code == 0);
  node.submit("echo $ALLOT_ARRAY_INDEX > ran", {"--array", "1-2"});
  for (const char* priority : {"2", "3"}) {
    CHECK(node.allot({"update", "2", "--priority", priority}).code == 0);
  }
  CHECK(node.allot({"cancel", "1"}).code == 0);
  REQUIRE(eventually([&] { return node.queue().at("jobs").size() == 1; }));
  restart(node);
  CHECK(node.allot({"restore"}).code == 0);
  CHECK(node.await_line("ran") == "2");
}

TEST_CASE("an update extends a running job's protection, as far as it could have been admitted") {
  test_daemon node{one_gpu()};
  const bool by_limit = GENERATE(false, true);
  const std::string flag = by_limit ? "--time-limit" : "--min-runtime";
  const std::string id = node.submit(until_file("go"), {flag, "1h"});
  static_cast<void>(node.await_line("go.pid"));
  const auto protected_for = [&] {
    const nlohmann::json job = node.job(id);
    return job.at("protected_until_s").get<double>() - job.at("started_s").get<double>();
  };
  CHECK(node.allot({"update", id, flag, "3h"}).code == 0);
  CHECK(near(protected_for(), 3 * 3600, 0.01));
  CHECK(node.allot({"update", id, flag, "2h"}).code == 2);
  CHECK(node.allot({"update", id, flag, "30d"}).code == 2);
  restart(node);
  CHECK(near(protected_for(), 3 * 3600, 0.01));
  CHECK(node.allot({"drain"}).code == 0);
  CHECK(refused(node.allot({"update", id, flag, "4h"}), 2, "drained"));
}

TEST_CASE("a running job's supervisor takes its new time limit") {
  const test_daemon node;
  const std::string id = node.submit(until_file("never"), {"--min-runtime", "1h"});
  static_cast<void>(node.await_line("never.pid"));
  CHECK(refused(node.allot({"update", id, "--time-limit", "1ms"}), 2, "has run for"));
  // The first limit that is still ahead, however slow the machine is.
  int seconds = 1;
  REQUIRE(eventually([&] {
    return node.allot({"update", id, "--time-limit", std::to_string(seconds++)}).code == 0;
  }));
  CHECK(refused(node.allot({"wait", id}), 143, "it reached its time limit"));
}

TEST_CASE("a held job does not start, even after a restart, until it is released") {
  test_daemon node{one_gpu()};
  queue_names(node, {"a", "b"});
  for (int times = 0; times < 2; ++times) CHECK(node.allot({"hold", "1"}).code == 0);
  if (GENERATE(false, true)) restart(node);
  CHECK(node.allot({"restore"}).code == 0);
  CHECK(node.allot({"wait", "2"}).code == 0);
  CHECK(node.state_of("1") == "held");
  CHECK(node.job("1").at("cause") == "held");
  CHECK(mentions(node.allot({"why", "1"}).out, "until `allot release`"));
  CHECK(node.allot({"release", "1"}).code == 0);
  CHECK(node.allot({"wait", "1"}).code == 0);
  CHECK(node.read("order") == "b\na\n");

  const std::string runs = node.submit(until_file("go"));
  static_cast<void>(node.await_line("go.pid"));
  CHECK(refused(node.allot({"hold", runs}), 2, "only a waiting job can be held"));
}

TEST_CASE("rerun submits ended jobs as they were, in their order") {
  test_daemon node;
  node.options.environment = {"WORD=old"};
  node.submit("echo $WORD $ALLOT_ARRAY_INDEX >> order; test -e mended", {"--array", "7-8%1"});
  const std::string last = node.submit("echo last >> order", {"--after", "1-2", "--gpus", "2"});
  REQUIRE(node.allot({"wait", "1-3"}).code == 1);
  REQUIRE(node.state_of(last) == "cancelled");
  restart(node);
  node.options.environment = {"WORD=new"};
  node.write("mended", "");
  CHECK(node.allot({"rerun", "1-3"}).out == "4\n5\n6\n");
  CHECK(node.allot({"wait", "4-6"}).code == 0);
  CHECK(node.job("6").at("gpus") == 2);
  CHECK(node.read("order") == "old 7\nold 8\nold 7\nold 8\nlast\n");
  // Alone, it does not follow what has failed.
  CHECK(node.allot({"wait", node.allot({"rerun", last}).out}).code == 0);

  CHECK(node.allot({"run", "--", "echo", "typed"}).code == 0);
  CHECK(node.allot({"rerun", "8"}).out == "9\n");
  CHECK(node.allot({"logs", "-f", "9"}).out == "typed\n");
  const std::string runs = node.submit(until_file("go"));
  CHECK(refused(node.allot({"rerun", "1", runs}), 2, "has not ended; nothing is queued"));
  CHECK(node.queue().at("jobs").size() == 10);
}

TEST_CASE("only its owner and administrators change a job, and only they see what it runs") {
  if (!can_be_other_users()) return;
  const test_daemon node{
      {.config = "[budgets]\nopen = 1\nstaff = { users = [\"61003\"] }\n[runtime]\nadmins = "
                 "[\"61003\"]\n"}};
  const runtime::identity ann = user_number(61001);
  const runtime::identity bob = user_number(61002);
  const runtime::identity admin = user_number(61003);
  REQUIRE(node.allot({"drain"}).code == 0);
  const std::string id = node.submit("id -u # secret", {"--on-event", ": secret"}, ann);
  for (const words& change :
       {words{"hold", id}, words{"release", id}, words{"update", id, "--priority", "2"}}) {
    CHECK(refused(node.allot(change, bob), 1, "not yours"));
  }
  CHECK(refused(node.allot({"update", id, "--on-event", "id"}, admin), 1, "only a job's owner"));
  CHECK(refused(node.allot({"update", id, "--output", "x"}, admin), 1, "only a job's owner"));
  CHECK(refused(node.allot({"update", id, "--account", "staff"}, admin), 1, "lists neither 61001"));
  CHECK(node.allot({"update", id, "--priority", "2"}, admin).code == 0);

  CHECK(node.allot({"hold", id}, admin).code == 0);
  CHECK(node.allot({"hold", id}, ann).code == 0);
  CHECK(refused(node.allot({"release", id}, ann), 1, "only an administrator may release it"));
  CHECK(node.allot({"release", id}, admin).code == 0);
  REQUIRE(node.allot({"restore"}).code == 0);
  REQUIRE(node.allot({"wait", id}).code == 0);

  for (const words& show : {words{"show", id}, words{"show", id, "--json"}}) {
    for (const runtime::identity& reader : {ann, bob, admin, runtime::own_identity()}) {
      const std::string seen = node.allot(show, reader).out;
      CHECK(mentions(seen, "completed"));
      CHECK(mentions(seen, "secret") == (reader.uid == ann.uid || reader.uid == 0));
    }
  }
  CHECK(refused(node.allot({"rerun", id}, admin), 1, "not yours"));
  CHECK(node.allot({"rerun", id}).out == "2\n");
  CHECK(node.allot({"logs", "-f", "2"}, ann).out == "61001\n");
}

TEST_CASE("cancel and queue select by owner and name, and a name means one's own jobs") {
  if (!can_be_other_users()) return;
  const test_daemon node;
  const runtime::identity ann = user_number(61001);
  const runtime::identity bob = user_number(61002);
  REQUIRE(node.allot({"drain"}).code == 0);
  for (const runtime::identity& user : {ann, bob}) {
    for (const char* name : {"sweep", "train"}) node.submit("true", {"--name", name}, user);
  }
  const auto listed = [&](words flags) {
    flags.insert(flags.begin(), {"queue", "--json"});
    const nlohmann::json queue = node.allot(flags, ann).json();
    std::set<int> ids;
    for (const nlohmann::json& job : queue.at("jobs")) ids.insert(job.at("id").get<int>());
    return ids;
  };
  CHECK(listed({"--mine"}) == std::set{1, 2});
  CHECK(listed({"--name", "sweep"}) == std::set{1, 3});
  CHECK(listed({"--user", "61002", "--name", "train"}) == std::set{4});

  CHECK(refused(node.allot({"cancel"}, ann), 2, "name jobs by"));
  CHECK(refused(node.allot({"cancel", "--user", "61001,61002"}, ann), 1, "not yours"));
  CHECK(mentions(node.allot({"cancel", "--name", "sweep"}).err, "no job"));
  CHECK(mentions(node.allot({"cancel", "--name", "sweep"}, ann).err, "cancelled job 1"));
  CHECK(listed({}) == std::set{2, 3, 4});
  CHECK(node.allot({"cancel", "--mine"}, ann).code == 0);
  CHECK(listed({}) == std::set{3, 4});
  CHECK(node.allot({"cancel", "--user", "61002"}).code == 0);
  CHECK(listed({}).empty());
}

TEST_CASE("root's rerun of another's job makes one job, even if it is sent again") {
  if (!can_be_other_users()) return;
  const test_daemon node;
  REQUIRE(node.allot({"wait", node.submit("true", {}, user_number(61001))}).code == 0);
  const runtime::message request = runtime::message{}.add("id", 1).add("token", "once");
  for (int time = 0; time < 2; ++time) {
    CHECK(runtime::daemon_call{node.state(), "rerun", request}.finish() == 0);
  }
  CHECK(node.queue().at("jobs").size() == 2);
}

}  // namespace allot::test
