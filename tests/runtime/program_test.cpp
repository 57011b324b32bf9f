#include <nlohmann/json.hpp>
#include <sstream>

#include "support/catch.hpp"
#include "support/shell.hpp"

namespace allot::test {
namespace {

struct small_scenario : shell {
  small_scenario() {
    write("scenario.toml",
          "[[nodes]]\ngpus = 4\n[workload]\njobs = \"jobs.csv\"\ncheckpoint = 0.25\n");
    write("jobs.csv",
          "id,submit,duration,gpus,account\na,0,3h,3,x\n\"b,1\",2h,1h,2,y\nc,0,1h,5,x\n");
  }
};

TEST_CASE("simulate writes the schedule, prints the figures, and reports rejections on stderr") {
  small_scenario user;
  REQUIRE(user.allot("simulate . --schedule runs.csv --json") == 0);
  CHECK(user.read("runs.csv") ==
        "job,start,funded,notice,end,gpus,outcome\n"
        "a,0,0,7200,7200.250,0-2,preempted\n"
        "\"b,1\",7200.250,7200.250,,10800.250,0-1,completed\n"
        "a,10800.250,10800.250,,14400.250,0-2,completed\n"
        "c,,,,,,rejected\n");
  const auto figures = nlohmann::json::parse(user.out);
  CHECK((figures["completed"] == 2 && figures["rejected"] == 1 &&
         figures["wide_wait_p90_s"].is_null()));
  CHECK(figures["accounts"]["y"]["funded_gpu_hours"] == 2);
  CHECK(mentions(user.err, "jobs.csv:4: fair-share rejects \"c\": the job needs 5 GPUs"));
}

TEST_CASE("compare puts policies side by side") {
  small_scenario user;
  REQUIRE(user.allot("compare --policies fifo,horizon scenario.toml") == 0);
  CHECK((mentions(user.out, "fifo  horizon\n") && mentions(user.out, "Unclaimed")));
  REQUIRE(user.allot("compare . --json") == 0);
  const auto figures = nlohmann::json::parse(user.out);
  CHECK((figures.size() == 5 && figures["fair-tree"]["preemptions"] == 0 &&
         figures["fair-share"]["preemptions"] == 1));
}

TEST_CASE("a spreadsheet's row of sums does not pass for a job in silence") {
  small_scenario user;
  user.write("jobs.csv", "id,submit,duration,gpus\na,0,60,1\nb,10,60,2\nTotal,10,120,3\n");
  REQUIRE(user.allot(GENERATE("simulate .", "import jobs.csv")) == 0);
  CHECK(mentions(user.err, "jobs.csv:4: the row \"Total\" is read like any other"));
}

TEST_CASE("the help of every command has an example of it") {
  shell user;
  REQUIRE(user.allot("--help") == 0);
  std::istringstream lines{user.out.substr(user.out.find("Subcommands:\n") + 13)};
  int commands = 0;
  for (std::string line; std::getline(lines, line) && !line.empty();) {
    const std::string name = line.substr(2, line.find(' ', 2) - 2);
    if (name.empty()) continue;
    CAPTURE(name);
    REQUIRE(user.allot(name + " --help") == 0);
    CHECK(user.out.find("allot " + name, user.out.find("\nExample")) != std::string::npos);
    ++commands;
  }
  CHECK(commands > 4);
}

TEST_CASE("why answers for a job in any state") {
  small_scenario user;
  REQUIRE(user.allot("simulate . --why a --at 2h30m") == 0);
  CHECK(
      (mentions(user.out, "a better-ranked account needed its GPUs") && mentions(user.out, "b,1")));
  const auto state = [&](const std::string& question) {
    REQUIRE(user.allot("simulate . --json --why " + question) == 0);
    return nlohmann::json::parse(user.out)["state"];
  };
  CHECK(state("b,1 --at 1h") == "not_submitted");
  CHECK(state("b,1") == "waiting");
  CHECK(state("a --at 1h") == "running");
  CHECK(state("a --at 9d") == "completed");
  CHECK(state("c") == "rejected");
}

TEST_CASE("the demo says that it is synthetic") {
  small_scenario user;
  REQUIRE(user.allot("demo --policies fifo") == 0);
  CHECK(
      mentions(user.out, "A synthetic workload (seed 1): 1,024 GPUs, 150 researchers in 15 teams"));
}

TEST_CASE("bad input or usage exits 2, prints no result, and leaves files as they were") {
  small_scenario user;
  user.write("runs.csv", "precious");
  user.write("bad.csv", "id,submit,duration,gpus\na,0,\x1b[2J,1\n");
  const auto [arguments, cause] = GENERATE(table<std::string, std::string>({
      {"", "Usage"},
      {"simulat .", "did you mean \"simulate\"?"},
      {"simulate", "SCENARIO is required"},
      {"simulate nowhere.toml", "nowhere.toml: cannot open it"},
      {"simulate jobs.csv", "pass a job list with --jobs"},
      {"simulate . --policy fairshare --schedule runs.csv", "did you mean \"fair-share\"?"},
      {"simulate . --jobs bad.csv --schedule runs.csv", R"(bad.csv:2: duration: "\x1b[2J")"},
      {"simulate . --schedule no/such/runs.csv", "cannot write there"},
      {"simulate . --schedule jobs.csv", "the scenario reads this file"},
      {"simulate . --why aa", "did you mean \"a\"?"},
      {"simulate . --why a --at noon", "--at: \"noon\" is not a duration"},
  }));
  CAPTURE(arguments);
  CHECK(user.allot(arguments) == 2);
  CHECK(mentions(user.err, cause));
  CHECK(user.out.empty());
  CHECK(user.read("runs.csv") == "precious");
}

TEST_CASE("a full disk exits 1") {
  small_scenario user;
  CHECK(user.allot("simulate . >/dev/full") == 1);
  CHECK(mentions(user.err, "No space left"));
}

}  // namespace
}  // namespace allot::test
