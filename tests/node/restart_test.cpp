#include <sys/resource.h>

#include <list>
#include <random>
#include <set>
#include <thread>

#include "node/scripts.hpp"

namespace allot::test {
namespace {

/// Makes the daemon's every write, even to its stderr, fail as on a full disk, or work again.
void set_disk_full(test_daemon& node, bool full) {
  rlimit size{};
  REQUIRE(::getrlimit(RLIMIT_FSIZE, &size) == 0);
  if (full) size.rlim_cur = 0;
  REQUIRE(::prlimit(node.process().pid(), RLIMIT_FSIZE, &size, nullptr) == 0);
}

/// Numbered jobs, each with a client that may be cut off. Every job claims its GPUs with `mkdir`.
class stream_of_jobs {
 public:
  explicit stream_of_jobs(const test_daemon& node) : node_{node} {
    node.write("job.sh", R"sh(IFS=,
      for gpu in $CUDA_VISIBLE_DEVICES; do mkdir gpu$gpu || echo $1 >> clashes; done
      echo $1 $ALLOT_JOB_ID $ALLOT_ATTEMPT >> ran
      sleep 0.0$(($1 % 7))
      for gpu in $CUDA_VISIBLE_DEVICES; do rmdir gpu$gpu; done
      exit $(($1 % 100)))sh");
  }

  void submit(int number) {
    clients_.emplace_back(
        std::piecewise_construct, std::tuple{number},
        std::tuple{node_.command({"submit", "--gpus", std::to_string(1 + number % 3), "--account",
                                  "team" + std::to_string(number % 4), "--", "sh", "job.sh",
                                  std::to_string(number)})});
  }

  /// Whether every job has been acknowledged. Only a client that reached no daemon tries again.
  bool collect() {
    for (auto next = clients_.begin(); next != clients_.end();) {
      if (!next->second.has_ended()) {
        ++next;
        continue;
      }
      const int number = next->first;
      const reply answer = next->second.finish();
      next = clients_.erase(next);
      if (answer.code == 0) {
        ids[number] = answer.out.substr(0, answer.out.find('\n'));
      } else {
        REQUIRE(mentions(answer.err, "no daemon answers"));
        submit(number);
      }
    }
    return clients_.empty();
  }

  std::map<int, std::string> ids;

 private:
  const test_daemon& node_;
  std::list<std::pair<int, child_process>> clients_;
};

}  // namespace

TEST_CASE("Agent restart: jobs are adopted, with their true exit codes, and charged once") {
  test_daemon node;
  const std::string ends = node.submit(until_file("first") + "; exit 3", {"--gpus", "2"});
  const std::string lasts = node.submit(until_file("second") + "; exit 4", {"--gpus", "2"});
  const std::string waits = node.submit("test -e second", {"--gpus", "4"});
  const pid_t first = std::stoi(node.await_line("first.pid"));
  static_cast<void>(node.await_line("second.pid"));
  std::this_thread::sleep_for(300ms);

  node.stop(GENERATE(SIGKILL, SIGTERM));
  CHECK(refused(node.allot({"queue"}), 1, "no daemon answers"));
  node.write("first", "");
  REQUIRE(eventually([&] { return !is_alive(first); }));
  std::this_thread::sleep_for(300ms);
  node.start();
  CHECK(node.allot({"wait", ends}).code == 3);
  CHECK(node.state_of(lasts) == "running");
  CHECK(node.state_of(waits) == "waiting");
  node.write("second", "");
  CHECK(node.allot({"wait", lasts}).code == 4);
  CHECK(node.allot({"wait", waits}).code == 0);

  // A daemon charges until it hears of an end, and the next one until the end itself.
  CHECK(charged_seconds(node) >= held_seconds(node) - 0.01);
  for (int restarts = 0; restarts < 2; ++restarts) {
    node.stop(SIGKILL);
    node.start();
    CHECK(near(charged_seconds(node), held_seconds(node), 0.01));
  }
}

TEST_CASE("50 kills of the daemon under 500 jobs lose none, repeat none and share no GPU") {
  test_daemon node{{.arguments = {"--virtual-gpus", "8"}}};
  stream_of_jobs jobs{node};
  std::mt19937 random{2024};  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  const auto pause = [&](unsigned most) {
    std::this_thread::sleep_for(std::chrono::microseconds{random() % most});
  };
  for (int round = 0; round < 50; ++round) {
    jobs.collect();
    for (int number = 10 * round; number < 10 * round + 10; ++number) {
      jobs.submit(number);
      pause(10'000);
    }
    pause(round % 2 == 0 ? 5'000 : 100'000);
    REQUIRE(node.stop(SIGKILL).code == 137);
    pause(30'000);
    node.start();
  }
  REQUIRE(eventually([&] { return jobs.collect(); }));
  const nlohmann::json ended = node.allot({"wait", "1-500", "--json"}).json().at("jobs");

  std::multiset<std::string> expected;
  for (const auto& [number, id] : jobs.ids) {
    expected.insert(std::to_string(number) + " " + id + " 1");
    CHECK(ended.at(std::stoul(id) - 1).at("exit_code") == number % 100);
  }
  std::multiset<std::string> ran;
  std::istringstream lines{node.read("ran")};
  for (std::string line; std::getline(lines, line);) ran.insert(line);
  CHECK(expected.size() == 500);
  CHECK(ran == expected);
  CHECK(node.read("clashes").empty());
  CHECK(node.queue().at("jobs").size() == 500);
  node.stop(SIGKILL);
  node.start();
  CHECK(near(charged_seconds(node), held_seconds(node), 0.02));
}

TEST_CASE("a notice and a cancellation outlast the daemon that gave them") {
  test_daemon node{one_gpu()};
  const std::string slow = node.submit("trap 'echo > noticed' TERM; " + until_file("saved"),
                                       {"--resumable", "--min-runtime", "0"});
  static_cast<void>(node.await_line("saved.pid"));
  const std::string next = node.submit("test -e saved");
  static_cast<void>(node.await_line("noticed"));
  const bool cancelled = GENERATE(false, true);
  if (cancelled) CHECK(node.allot({"cancel", slow}).code == 0);
  node.stop(SIGKILL);
  node.start();
  CHECK(node.state_of(slow) == "leaving");
  node.write("saved", "");
  CHECK(node.allot({"wait", next}).code == 0);
  CHECK(node.reaches(slow, cancelled ? "cancelled" : "completed"));
  CHECK(node.job(slow).at("attempt") == (cancelled ? 1 : 2));
}

TEST_CASE("what a killed supervisor leaves is ended before its GPU is given out again") {
  test_daemon node{one_gpu()};
  const std::string lost =
      node.submit("setsid sleep 600 & echo $! > child; echo $PPID > supervisor; wait");
  const pid_t supervisor = std::stoi(node.await_line("supervisor"));
  const std::string child = node.await_line("child");
  // Nobody may be there to reap it, but a zombie has no environment.
  const std::string next = node.submit("! grep -qs . /proc/" + child + "/environ");
  const bool while_away = GENERATE(false, true);
  if (while_away) node.stop(SIGKILL);
  ::kill(supervisor, SIGKILL);
  if (while_away) node.start();
  CHECK(node.allot({"wait", next}).code == 0);
  CHECK(node.state_of(lost) == "lost");
}

TEST_CASE("a lost run counts against its job's time limit, but not as work") {
  test_daemon node{one_gpu()};
  node.submit("echo $PPID > run$ALLOT_ATTEMPT; sleep 600", {"--resumable"});
  ::kill(std::stoi(node.await_line("run1")), SIGKILL);
  REQUIRE(!node.await_line("run2").empty());
  std::vector<std::int64_t> sums;
  runtime::database{node.state() + "/allot.db"}.run(
      "SELECT worked, elapsed FROM jobs", {}, [&](const runtime::sql_row& row) {
        sums = {row.number("worked"), row.number("elapsed")};
      });
  CHECK(sums.at(0) == 0);
  CHECK(sums.at(1) > 0);
}

TEST_CASE("a job that is rotated out waits anew from its notice") {
  test_daemon node{one_gpu("[time_slice]\nrotate = true\ngrace = \"1s\"\n")};
  node.submit("trap '' TERM; echo > first; sleep 600", {"--resumable", "--min-runtime", "200ms"});
  REQUIRE(node.await_line("first").empty());
  // A short job would take the GPU for being short, and not by rotation.
  node.submit("trap '' TERM; echo > second; sleep 600", {"--resumable", "--min-runtime", "1h"});
  REQUIRE(node.await_line("second").empty());
  node.stop(SIGTERM);
  std::vector<std::int64_t> times;
  runtime::database{node.state() + "/allot.db"}.run(
      "SELECT since - started AS ran, runs.ended - since AS left_in FROM jobs, runs"
      " WHERE jobs.id = 1 AND runs.id = 1",
      {}, [&](const runtime::sql_row& row) {
        times = {row.number("ran"), row.number("left_in")};
      });
  CHECK(times.at(0) >= 190);
  CHECK(times.at(1) >= 990);
}

TEST_CASE("jobs go on, and new ones start, when the parent of their supervisors is killed") {
  const test_daemon node;
  const std::string id = node.submit("awk '/^PPid/ { print $2 }' /proc/$PPID/status > helper; " +
                                     until_file("go") + "; exit 5");
  const pid_t helper = std::stoi(node.await_line("helper"));
  REQUIRE(runtime::read_file("/proc/" + std::to_string(helper) + "/comm") == "allot-launch\n");
  ::kill(helper, SIGKILL);
  for (const char* word : {"one", "two"}) CHECK(node.allot({"run", "printf", word}).out == word);
  node.write("go", "");
  CHECK(node.allot({"wait", id}).code == 5);
}

TEST_CASE("after a reboot only resumable jobs run again, even if their reports are blank") {
  test_daemon node;
  const std::string script =
      "echo $ALLOT_ATTEMPT; test -e back && exit; echo $PPID > s$ALLOT_JOB_ID; exec sleep 600";
  node.submit(script);
  node.submit(script, {"--resumable"});
  const words supervisors{node.await_line("s1"), node.await_line("s2")};
  node.stop(SIGKILL);
  for (const std::string& supervisor : supervisors) {
    ::kill(std::stoi(supervisor), SIGKILL);
    REQUIRE(eventually([&] { return !is_alive(std::stoi(supervisor)); }));
  }
  for (const char* report : {"state/runs/1.report", "state/runs/2.report"}) {
    node.write(report, std::string(1024, '\0'));
  }
  edit_store(node, "UPDATE runs SET boot = 'another'");
  node.write("back", "");
  node.start();
  CHECK(refused(node.allot({"wait", "1"}), 1, "the machine restarted"));
  CHECK(node.allot({"logs", "-f", "2"}).out == "1\n2\n");
}

TEST_CASE("jobs outlast a restart with fewer GPUs and other budgets") {
  test_daemon node{{.config = "[budgets]\nold = 1\n"}};
  const std::string runs = node.submit(until_file("go"), {"--account", "old", "--gpus", "4"});
  const std::string waits = node.submit("true", {"--account", "old"});
  static_cast<void>(node.await_line("go.pid"));
  node.stop(SIGTERM);
  node.write("allot.toml", "[budgets]\nnew = 1\n[runtime]\ngpus = [0, 1]\n");
  node.start();
  const std::string fresh = node.submit("test -e go", {"--account", "new"});
  CHECK(node.state_of(runs) == "running");
  CHECK(mentions(node.allot({"why", waits}).out, "waits for a config that admits it"));
  node.write("go", "");
  CHECK(node.allot({"wait", runs, fresh}).code == 0);
  node.write("allot.toml", "[budgets]\nnew = 1\nold = 1\n[runtime]\ngpus = [0, 1]\n");
  CHECK(node.allot({"reload"}).code == 0);
  CHECK(node.allot({"wait", waits}).code == 0);
}

TEST_CASE("a full disk refuses new jobs, lets running ones end, and loses nothing") {
  test_daemon node{{.arguments = {"--virtual-gpus", "2"}}};
  const std::string ends = node.submit(until_file("go") + "; exit 6");
  const std::string hog = node.submit(until_file("never"), {"--resumable"});
  const std::string waits = node.submit("echo once >> ran");
  static_cast<void>(node.await_line("go.pid") + node.await_line("never.pid"));
  set_disk_full(node, true);
  CHECK(refused(node.allot({"submit", "--", "true"}), 1, "the job is not queued"));
  CHECK(refused(node.allot({"cancel", waits}), 1, "allot.db"));
  CHECK(node.allot({"cancel", hog}).code == 0);
  node.write("go", "");
  CHECK(node.allot({"wait", ends}).code == 6);
  CHECK(node.reaches(hog, "cancelled"));
  CHECK(mentions(node.allot({"queue"}).err, "nothing can start for now"));
  CHECK(node.state_of(waits) == "waiting");

  if (GENERATE(false, true)) {
    node.stop(SIGKILL);
    node.start();
  }
  set_disk_full(node, false);
  CHECK(node.allot({"wait", waits, ends}).code == 6);
  CHECK(node.read("ran") == "once\n");
  CHECK(node.state_of(hog) == "cancelled");
  CHECK(node.queue().at("jobs").size() == 3);
}

TEST_CASE("a bad reload changes nothing, and a good one changes budgets under running jobs") {
  const test_daemon node{{.config = "[budgets]\na = 1\nb = 1\n"}};
  const std::string id = node.submit(until_file("go"), {"--account", "a"});
  const auto reload = [&](const std::string& text) {
    node.write("allot.toml", text);
    return node.allot({"reload"});
  };
  const auto share = [&] { return node.allot({"usage", "--json"}).json()["accounts"][0]["share"]; };
  const std::string budgets = "[budgets]\na = 3\nb = 1\n";
  CHECK(refused(reload(budgets + "[runtime]\nkep = 1\n"), 2, "allot.toml:5"));
  CHECK(refused(reload(budgets + "[fair_share]\nwindow = \"1d\"\n"), 2, "window"));
  CHECK(refused(reload(budgets + "[[services]]\nname = \"chat\"\n"), 2, "needs a command"));
  CHECK(refused(reload("policy = \"fifo\"\n"), 2, "needs a restart"));
  CHECK(share() == 0.5);
  CHECK(reload(budgets).code == 0);
  CHECK(share() == 0.75);
  CHECK(node.state_of(id) == "running");
}

TEST_CASE("a second daemon is refused, and so is a store from a newer version") {
  test_daemon node;
  CHECK(refused(node.allot({"serve", "--virtual-gpus", "1"}), 1, "another daemon (process"));
  CHECK(node.allot({"run", "--", "true"}).code == 0);
  CHECK(node.stop(SIGINT).code == 0);
  edit_store(node, "UPDATE schema_versions SET version = 99");
  CHECK(refused(node.allot({"serve", "--virtual-gpus", "1"}), 1, "from a newer allot"));
}

TEST_CASE("old jobs and logs are pruned, but neither their charge nor their ids") {
  test_daemon node{{.config = "[runtime]\nkeep = \"200ms\"\n"}};
  CHECK(node.allot({"run", "--", "sleep", "0.1"}).code == 0);
  CHECK(eventually([&] { return node.queue().at("jobs").empty(); }));
  CHECK(std::filesystem::is_empty(node.state() + "/logs"));
  CHECK(std::filesystem::is_empty(node.state() + "/runs"));
  node.stop(SIGKILL);
  node.start();
  CHECK(charged_seconds(node) > 0.09);
  CHECK(node.submit("true") == "2");
}

TEST_CASE("a state folder may have a long path with spaces") {
  test_daemon node{{.start = false}};
  node.options.environment = {"ALLOT_STATE=my state/" + std::string(150, 'x') + "/"};
  node.start();
  CHECK(node.allot({"run", "--", "echo", "hi"}).out == "hi\n");
}

}  // namespace allot::test
