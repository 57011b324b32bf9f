#include "node/scripts.hpp"

namespace allot::test {
namespace {

/// Job 1 runs unfunded, yields to job 2, and runs again.
void run_twice_and_once(const test_daemon& node) {
  node.submit("test -e go && exit; " + until_file("never"),
              {"--resumable", "--min-runtime", "0", "--account", "lab/free", "--name", "=1+1,x"});
  static_cast<void>(node.await_line("never.pid"));
  node.submit("sleep 0.1; touch go", {"--account", "lab/paid", "--time-limit", "1h"});
  REQUIRE(node.allot({"wait", "1", "2"}).code == 0);
}

double hours_in_runs(const nlohmann::json& job) {
  double seconds = 0;
  for (const nlohmann::json& run : job.at("runs")) {
    seconds += run.at("ended_s").get<double>() - run.at("started_s").get<double>();
  }
  return seconds / 3600;
}

}  // namespace

TEST_CASE("show gives each run of a job, and an ended job's time is that of them all") {
  test_daemon node{one_gpu()};
  run_twice_and_once(node);
  restart(node);
  const nlohmann::json job = shown(node, "1");
  REQUIRE(job.at("runs").size() == 2);
  CHECK(job.at("runs")[0].at("exit_code") == 143);
  CHECK(job.at("runs")[0].at("notice_s").is_number());
  CHECK(job.at("runs")[0].at("funded_s").is_null());
  CHECK(job.at("runs")[1].at("note") == "it exited with 0");
  CHECK(job.at("command")[0] == "sh");
  CHECK(near(job.at("ran_s").get<double>(), hours_in_runs(job) * 3600, 0.01));
  const std::string text = node.allot({"show", "1"}).out;
  CHECK(mentions(text, "a funded job needed its GPUs"));
  CHECK(mentions(text, "sh -c 'test -e go"));
  CHECK(refused(node.allot({"show", "3"}), 2, "there is no job 3"));
}

TEST_CASE("usage and history count unfunded time, over all attempts") {
  test_daemon node{one_gpu()};
  run_twice_and_once(node);
  restart(node);
  const double free = hours_in_runs(shown(node, "1"));
  const double paid = hours_in_runs(shown(node, "2"));
  const auto is = [](const nlohmann::json& hours, double expected) {
    return near(hours.get<double>(), expected, 2e-6);
  };
  const nlohmann::json lab = node.allot({"usage", "--json"}).json().at("accounts")[0];
  CHECK(is(lab.at("unfunded_gpu_hours"), free));
  CHECK(is(lab.at("used_gpu_hours"), paid));
  CHECK(mentions(node.allot({"usage"}).out, "\n  free "));

  const auto history = [&](words flags) {
    flags.insert(flags.begin(), {"history", "--json"});
    return node.allot(flags).json();
  };
  const nlohmann::json user = history({"--by", "user"}).at("users").at(0);
  CHECK(user.at("jobs") == 2);
  CHECK(user.at("runs") == 3);
  CHECK(is(user.at("gpu_hours"), free + paid));
  CHECK(is(history({"--by", "account"}).at("accounts").at(1).at("funded_gpu_hours"), paid));
  CHECK(history({"--since", "1d"}).at("jobs").size() == 2);
  CHECK(history({"--until", "1d"}).at("jobs").empty());
  CHECK(history({"--since", "2200-01-01"}).at("jobs").empty());
  CHECK(refused(node.allot({"history", "--by", "colour"}), 2, "user or account"));
  CHECK(refused(node.allot({"history", "--since", "soon"}), 2, "--since"));
}

TEST_CASE("history counts only the part of a run that is within its span") {
  test_daemon node;
  CHECK(node.allot({"run", "--gpus", "2", "true"}).code == 0);
  node.stop(SIGTERM);
  // From 2000-01-01 00:00 UTC for four hours, and funded after the first.
  edit_store(node, "UPDATE runs SET started = 946684800000");
  edit_store(node, "UPDATE runs SET funded = started + 3600000, ended = started + 4 * 3600000");
  node.start();
  CHECK(node.allot({"history", "--by", "user", "--csv", "--since", "2000-01-01T00:30:00Z",
                    "--until", "2000-01-01T02:00:00Z"})
            .out.ends_with(",1,1,3.000000,2.000000,1.000000\n"));
}

TEST_CASE("history adds up the time of services too") {
  const test_daemon node{{.config = "[[services]]\nname = 'chat'\nheadroom = 0\nmin_gpus = 1\n"
                                    "command = ['sh', '-c', 'echo > up; exec sleep 600']\n"}};
  static_cast<void>(node.await_line("up"));
  CHECK(node.allot({"history", "--json"}).json().at("jobs").empty());
  for (const std::string by : {"user", "account"}) {
    const nlohmann::json row =
        node.allot({"history", "--json", "--by", by}).json().at(by + "s").at(0);
    CHECK(row.at(by) == "service chat");
    CHECK(row.at("jobs") == 0);
    CHECK(row.at("runs") == 1);
    CHECK(row.at("gpu_hours") > 0);
  }
}

TEST_CASE("import reads the history's CSV with no flags, and names stay text there") {
  const test_daemon node{one_gpu()};
  run_twice_and_once(node);
  node.submit(until_file("still"), {"--name", "caf\xe9"});
  static_cast<void>(node.await_line("still.pid"));
  const std::string csv = node.allot({"history", "--csv"}).out;
  CHECK(mentions(csv, "\n1,\"'=1+1,x\","));
  CHECK(mentions(csv, "\n3,caf\xef\xbf\xbd,"));
  node.write("history.csv", csv);
  const reply imported = node.allot({"import", "history.csv"});
  CHECK(imported.code == 0);
  CHECK(std::ranges::count(imported.out, '\n') == 3);
  CHECK(mentions(imported.out, "lab/free"));
  CHECK(!mentions(imported.err, "\"priority\""));
  CHECK(mentions(imported.out, "lab/paid"));
}

TEST_CASE("status shows each GPU's holder, what is free, and the queue") {
  const test_daemon node{{.config = "[runtime]\ncpus = 2\nmemory_gib = 8\n"}};
  REQUIRE(node.allot({"drain", "3"}).code == 0);
  node.submit(until_file("go"),
              {"--gpus", "2", "--cpus", "1", "--memory", "2G", "--name", "train"});
  node.submit("true", {"--gpus", "2"});
  static_cast<void>(node.await_line("go.pid"));
  const std::string text = node.allot({"status"}).out;
  CHECK(mentions(text, "train"));
  CHECK(mentions(text, "1 of 2 CPUs, 6 GiB of 8 GiB\nQueue: 1 running, 1 waiting\n"));
  const nlohmann::json status = node.allot({"status", "--json"}).json();
  CHECK(status.at("free_gpus") == 1);
  CHECK(status.at("gpus")[1].at("job") == 1);
  CHECK(status.at("gpus")[3].at("state") == "drained");
}

TEST_CASE("logs --json prints as the job does, and holds any bytes") {
  const test_daemon node;
  const std::string id =
      node.submit(R"(printf 'first "\303'; )" + until_file("go") +
                  R"(; printf '\251\377'; head -c 300000 /dev/zero | tr '\0' x)");
  child_process follows{node.command({"logs", "-f", "--json", id})};
  CHECK(eventually([&] { return follows.out().find("first") != std::string::npos; }));
  node.write("go", "");
  const nlohmann::json whole = follows.finish().json();
  CHECK(whole.at("job") == id);
  CHECK((whole.at("text") == "first \"\xc3\xa9\xef\xbf\xbd" + std::string(300'000, 'x')));
}

}  // namespace allot::test
