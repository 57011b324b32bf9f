#include "node/scripts.hpp"

namespace allot::test {

TEST_CASE("an array runs no more jobs at once than it says, through holds and restarts") {
  test_daemon node;
  node.submit("echo > up$ALLOT_ARRAY_INDEX; " + until_file("go$ALLOT_ARRAY_INDEX"),
              {"--array", "1-5%2", "--name", "sweep"});
  static_cast<void>(node.await_line("up1") + node.await_line("up2"));
  CHECK(node.allot({"hold", "3"}).code == 0);
  if (GENERATE(false, true)) restart(node);
  CHECK(mentions(node.allot({"why", "4"}).out, "Its array runs 2 at a time."));

  const std::string table = node.allot({"queue"}).out;
  CHECK(std::ranges::count(table, '\n') == 2);
  CHECK(mentions(table, "sweep[1-5]"));
  CHECK(mentions(table, "2 running, 3 held"));
  CHECK(mentions(node.allot({"queue", "--expand"}).out, "sweep[4]"));

  node.write("go1", "");
  static_cast<void>(node.await_line("up4"));
  CHECK(node.allot({"release", "3"}).code == 0);
  CHECK(node.state_of("3") == "held");
  CHECK(node.allot({"cancel", "2"}).code == 0);
  static_cast<void>(node.await_line("up3"));
  CHECK(node.state_of("5") == "held");
  for (const char* file : {"go3", "go4", "go5"}) node.write(file, "");
  CHECK(node.allot({"wait", "3-5"}).code == 0);
  CHECK(refused(node.allot({"submit", "--array", "1-5%0", "--", "true"}), 2, "such as %8"));
}

TEST_CASE("a job with --after-any starts when the other has ended in any way") {
  const test_daemon node;
  const std::string fails = node.submit(until_file("go") + "; exit 3");
  const std::string next = node.submit("test -e go", {"--after-any", fails});
  const std::string both = node.submit("true", {"--after-any", next, "--after", fails});
  CHECK(node.state_of(next) == "held");
  node.write("go", "");
  CHECK(node.allot({"wait", next}).code == 0);
  CHECK(node.state_of(both) == "cancelled");
  CHECK(node.allot({"wait", node.submit("true", {"--after-any", both})}).code == 0);
}

TEST_CASE("an array keeps its slots when jobs that have them and jobs in line are held together") {
  const test_daemon node;
  REQUIRE(node.allot({"drain"}).code == 0);
  node.submit("true", {"--array", "1-6%2"});
  REQUIRE(node.allot({"hold", "1-3"}).code == 0);
  CHECK(node.state_of("4") == "waiting");
  CHECK(node.state_of("5") == "waiting");
  CHECK(node.state_of("6") == "held");
  REQUIRE(node.allot({"release", "1-3"}).code == 0);
  CHECK(node.state_of("1") == "held");
  REQUIRE(node.allot({"restore"}).code == 0);
  CHECK(node.allot({"wait", "1-6"}).code == 0);
}

TEST_CASE("an output file takes both streams, is appended to, and is what logs prints") {
  const test_daemon node;
  node.write("1-7-100%.out", "before\n");
  node.submit("echo out; echo err >&2", {"--output", "%j-%a-100%%.out", "--array", "7"});
  CHECK(node.allot({"logs", "-f", "1"}).out == "before\nout\nerr\n");
  CHECK(node.read("1-7-100%.out") == "before\nout\nerr\n");

  CHECK(mentions(node.allot({"submit", "--output", "no/x", "--", "true"}).err, "no folder \"no\""));
  CHECK(refused(node.allot({"wait", "2"}), 127, "cannot write its output file"));
  CHECK(mentions(node.allot({"logs", "2"}).out, "cannot write \"no/x\""));
  CHECK(refused(node.allot({"submit", "--output", "", "--", "true"}), 2, "--output"));
}

TEST_CASE("jobs wait for CPUs and memory, and one that could never fit is refused") {
  const test_daemon node{{.config = "[runtime]\ncpus = 1\nmemory_gib = 2\n"}};
  const words asked = GENERATE(words{"--cpus", "0.75"}, words{"--memory", "1536M"});
  node.submit(until_file("go"), asked);
  const std::string second = node.submit("test -e go", asked);
  static_cast<void>(node.await_line("go.pid"));
  CHECK(node.state_of(second) == "waiting");
  node.write("go", "");
  CHECK(node.allot({"wait", second}).code == 0);
  CHECK(refused(node.allot({"run", "--cpus", "2", "true"}), 2, "--cpus is above the 1 "));
  CHECK(refused(node.allot({"run", "--memory", "3G", "true"}), 2, "--memory is above the 2 GiB"));
  CHECK(refused(node.allot({"run", "--memory", "64", "true"}), 2, "--memory"));
  node.write("allot.toml", "[runtime]\ncpus = 2\nmemory_gib = 2\n");
  CHECK(refused(node.allot({"reload"}), 2, "needs a restart"));
}

TEST_CASE("a job with no --account spends its user's one budget, or the default") {
  if (!can_be_other_users()) return;
  const std::string budgets =
      "[budgets]\nvision = { users = [\"61001\", \"61002\"] }\n\"speech/*\" = { users = "
      "[\"61002\"] }\n";
  const test_daemon node{{.config = budgets}};
  const runtime::identity ann = user_number(61001);
  const runtime::identity bob = user_number(61002);
  CHECK(node.job(node.submit("true", {}, ann)).at("account") == "vision");
  CHECK(refused(node.allot({"run", "true"}, bob), 2, "give --account one of vision, speech"));
  CHECK(refused(node.allot({"run", "true"}, user_number(61003)), 2, "ask an administrator"));

  CHECK(refused(node.allot({"run", "--account", "speach", "true"}, bob), 2, "mean \"speech\""));
  const reply advice = node.allot({"run", "--account", "speach", "true"}, ann);
  CHECK(refused(advice, 2, "give --account vision"));
  CHECK_FALSE(mentions(advice.err, "speech"));

  node.write("allot.toml", budgets + "[runtime]\ndefault_account = \"speach\"\n");
  CHECK(refused(node.allot({"reload"}), 2, "allot.toml:5: default_account"));
  node.write("allot.toml", budgets + "[runtime]\ndefault_account = \"speech\"\n");
  REQUIRE(node.allot({"reload"}).code == 0);
  const std::string bobs = node.submit("true", {}, bob);
  CHECK(node.allot({"wait", bobs}).code == 0);
  CHECK(node.job(bobs).at("account") == "speech/61002");
  CHECK(node.job(node.submit("true", {}, ann)).at("account") == "vision");
}

TEST_CASE("only commands and keys that are near are suggested") {
  const test_daemon node{{.config = "[runtime]\n"}};
  CHECK(refused(node.allot({"stauts"}), 2, "did you mean \"status\""));
  CHECK_FALSE(mentions(node.allot({"frobnicate"}).err, "did you mean"));
  node.write("allot.toml", "[runtime]\non_events = []\n");
  CHECK(refused(node.allot({"reload"}), 2, "did you mean \"on_event\""));
  node.write("allot.toml", "[runtime]\nwallpaper = 1\n");
  CHECK_FALSE(mentions(node.allot({"reload"}).err, "did you mean"));
}

TEST_CASE("each user may have only so many jobs waiting or running") {
  if (!can_be_other_users()) return;
  test_daemon node{{.config = "[runtime]\nmax_jobs_per_user = 3\n"}};
  const runtime::identity ann = user_number(61001);
  REQUIRE(node.allot({"drain"}).code == 0);
  node.submit("true", {"--array", "1-2"}, ann);
  CHECK(
      refused(node.allot({"submit", "--array", "1-2", "true"}, ann), 1, "max_jobs_per_user is 3"));
  CHECK(node.submit("true", {}, ann) == "3");
  restart(node);
  CHECK(refused(node.allot({"submit", "true"}, ann), 1, "61001 has 3 jobs waiting or running"));
  CHECK(node.submit("true", {}, user_number(61002)) == "4");
  CHECK(node.allot({"cancel", "1"}, ann).code == 0);
  CHECK(node.allot({"rerun", "1"}, ann).out == "5\n");
  CHECK(refused(node.allot({"rerun", "1"}, ann), 1, "max_jobs_per_user"));
}

}  // namespace allot::test
