#include <nlohmann/json.hpp>

#include "import/importing.hpp"
#include "support/shell.hpp"

namespace allot::test {
namespace {

constexpr const char* history =
    "JobID|Account|User|Partition|Submit|Start|End|Timelimit|State|AllocTRES\n"
    "1|nlp|ada|gpu|2026-03-04T08:00:00|2026-03-04T08:00:00|2026-03-04T20:00:00|1-00:00:00|"
    "COMPLETED|"
    "gres/gpu=8,node=2\n"
    "2|vision|bo|gpu|2026-03-04T09:00:00|2026-03-04T20:00:00|2026-03-04T21:00:00|02:00:00|FAILED|"
    "gres/gpu=4,node=1\n"
    "3|vision|bo|cpu|2026-03-04T09:00:00|2026-03-04T09:00:00|2026-03-04T10:00:00|02:00:00|"
    "COMPLETED|"
    "cpu=4,node=1\n";

TEST_CASE("import prints the jobs, and tells what it kept and left out") {
  shell user;
  user.write("history.txt", history);
  REQUIRE(user.allot("import - < history.txt") == 0);
  CHECK(user.out == jobs_from(history));
  CHECK(mentions(user.err, "left out 1 row for jobs that had no GPU (line 4)"));
  CHECK(mentions(user.err, "kept 2 jobs with 100 GPU-hours; time 0 is 2026-03-04 08:00:00"));
  CHECK(mentions(user.err, "whether 2 jobs with 100 GPU-hours can checkpoint"));
  REQUIRE(user.allot("import history.txt --json") == 0);
  const auto summary = nlohmann::json::parse(user.out);
  CHECK((summary["format"] == "sacct" && summary["left_out"]["no_gpu"]["rows"] == 1));
  CHECK(summary["assumed_resumable"]["gpu_hours"] == 100);
}

TEST_CASE("two commands lead from an export to a comparison with what really happened") {
  shell user;
  user.write("history.txt", history);
  user.write("shares.txt", "Account|User|RawShares\nroot||\n nlp||1\n vision||3\n");
  REQUIRE(user.allot("import history.txt --scenario month --shares shares.txt") == 0);
  CHECK(mentions(user.read("month/scenario.toml"), "count = 2\ngpus = 4\n"));
  CHECK(mentions(user.read("month/scenario.toml"), "\"vision\" = 3\n"));
  REQUIRE(user.allot("compare month --json") == 0);
  const auto results = nlohmann::json::parse(user.out);
  CHECK(results["fair-share"]["completed"] == 2);
  CHECK(results["fair-share if all checkpointed"]["wait_p90_s"] <
        results["observed"]["wait_p90_s"]);
}

TEST_CASE("a scenario that was edited is replaced only on request, and an input never") {
  shell user;
  user.write("history.txt", history);
  REQUIRE(user.allot("import history.txt --scenario month") == 0);
  CHECK(user.allot("import history.txt --scenario month") == 0);
  user.write("month/scenario.toml", "# mine");
  CHECK(user.allot("import history.txt --scenario month") == 2);
  CHECK(mentions(user.err, "--force"));
  CHECK(user.allot("import month/jobs.csv --scenario month --force") == 2);
  CHECK(user.read("month/scenario.toml") == "# mine");
  CHECK(user.allot("import history.txt --scenario month --force") == 0);
  CHECK(user.allot("import history.txt --scenario history.txt") == 2);
}

TEST_CASE("names stay text in each file, and come through a replay unchanged") {
  shell user;
  user.write("odd.csv",
             "name,at,took,cards,team\n=cmd(),0,9,1,@lab\n''-x,1,9,1,\"q\"\"\\\n[x]\"\n"
             "\"a;+b\",2,9,1,\x1B[2J\n");
  REQUIRE(user.allot("import odd.csv --map id=name,submit=at duration=took gpus=cards --map "
                     "account=team --scenario s") == 0);
  CHECK(user.read("s/jobs.csv") ==
        "id,submit,duration,gpus,account\n'=cmd(),0,9,1,'@lab\n''-x,1,9,1,\"q\"\"\\\\x0a[x]\"\n"
        "\"a;+b\",2,9,1,\\x1b[2J\n");
  REQUIRE(user.allot("simulate s --json --schedule runs.csv") == 0);
  const auto result = nlohmann::json::parse(user.out);
  CHECK((result["completed"] == 3 && result["accounts"].contains("@lab")));
  CHECK(mentions(user.read("runs.csv"), "\n'=cmd(),0,"));
  CHECK(user.allot("simulate s --why '=cmd()'") == 0);
}

TEST_CASE("rates make a scenario alone, or beside jobs") {
  shell user;
  user.write("history.txt", history);
  user.write("rates.csv", "time,chat\n2026-03-04 00:00,10\n2026-03-04 12:00,30\n");
  REQUIRE(user.allot("import rates.csv --replica-rate 10 --gpus-per-replica 2") == 0);
  CHECK(user.out == "time,service,gpus\n0,chat,2\n43200,chat,6\n");
  CHECK(mentions(user.err,
                 "chat needs 6 GPUs at its peak and 4.0 on average over 1d; a static "
                 "reservation of the peak idles 33.3% of its time, or 48.0 GPU-hours"));
  const std::string arguments =
      GENERATE(as<std::string>{}, "rates.csv", "history.txt --demand rates.csv");
  REQUIRE(user.allot("import " + arguments + " --replica-rate 10 --scenario s") == 0);
  REQUIRE(user.allot("simulate s --policy fifo --json") == 0);
  const auto result = nlohmann::json::parse(user.out);
  CHECK((result["rejected"] == 0 && result["utilization"] > 0));
}

TEST_CASE("wrong use of import exits 2, names the cause and prints nothing") {
  const auto [arguments, cause] = GENERATE(table<std::string, std::string>(
      {{"missing.txt", "cannot open it"},
       {"/dev/zero", "not text"},
       {"history.txt history.txt", "cat A B"},
       {"history.txt --map gpu=AllocTRES", "gpus=COLUMN"},
       {"history.txt --map gpus", "gpus=COLUMN"},
       {"history.txt --date-order ymd", "dmy or mdy"},
       {"history.txt --max-min-runtime 0", "above 0"},
       {"history.txt --replica-rate nan", "not a number"},
       {"history.txt --replica-rate 1 --demand history.txt", "--scenario"},
       {"history.txt --shares history.txt", "--scenario"},
       {"rates.json", "--replica-rate"},
       {"cpus.txt", "AccountingStorageTRES"}}));
  shell user;
  user.write("history.txt", history);
  user.write("cpus.txt", replaced(history, "gres/gpu", "cpu"));
  user.write("rates.json", R"([{"values":[[0,"1"],[1,"2"]]}])");
  CAPTURE(arguments);
  CHECK(user.allot("import " + arguments) == 2);
  CHECK(mentions(user.err, cause));
  CHECK(user.out.empty());
}

}  // namespace
}  // namespace allot::test
