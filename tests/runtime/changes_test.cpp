#include <nlohmann/json.hpp>

#include "formats/scenario.hpp"
#include "support/catch.hpp"
#include "support/shell.hpp"

namespace allot::test {
namespace {

/// `first` holds the node for an hour, and `7` waits behind it. The changes begin on line 5.
struct changing_queue : shell {
  explicit changing_queue(const std::vector<std::string>& changes) {
    std::string text = "[[nodes]]\ngpus = 4\n[workload]\njobs = \"jobs.csv\"\n";
    for (const std::string& keys : changes) text += "[[changes]]\n" + keys + "\n";
    write("scenario.toml", text);
    write("jobs.csv", "id,submit,duration,gpus,account\nfirst,0,1h,4,x\n7,1m,1h,4,x\n");
  }

  nlohmann::json why(const std::string& question) {
    REQUIRE(allot("simulate . --json --why " + question) == 0);
    return nlohmann::json::parse(out);
  }
};

TEST_CASE("an amendment gives a job the terms that it names, and leaves the others") {
  const changing_queue user{{R"(at = "10m"
      job = 7
      action = "amend"
      priority = 2.5
      nodes = 2
      model = "H100"
      min_runtime = "2h"
      time_limit = "3h"
      cpus = 1.5
      memory_gib = 64)"}};
  const runtime::workload load = runtime::read_scenario(user.folder()).load;
  const runtime::job_change& change = load.changes.at(0);
  CHECK((change.at == 10min && change.job == 1 && change.action == sim::job_action::amend));
  job<runtime::fields> request = load.jobs[1].request;
  request.data.values = {{"cpus", "8"}};
  change.edit(request);
  CHECK((request.gpus == 4 && request.account == "x"));
  CHECK((request.priority == 2.5 && request.nodes == 2 && request.model == "H100"));
  CHECK((request.min_runtime == 2h && request.time_limit == 3h));
  CHECK((request.cpus == 1.5 && request.memory_gib == 64));
  CHECK((request.data.number("cpus") == 1.5 && request.data.number("time_limit") == 10800));
}

TEST_CASE("the schedule and why show the account and the size that each run had") {
  changing_queue user{{"at = '90m'\njob = '7'\naction = 'amend'\naccount = 'y'\ngpus = 2"}};
  user.write("scenario.toml", user.read("scenario.toml") +
                                  "[[events]]\nat = '80m'\nnode = 0\naction = 'fail'\n"
                                  "[[events]]\nat = '2h'\nnode = 0\naction = 'restore'\n");
  REQUIRE(user.allot("simulate . --schedule runs.csv") == 0);
  CHECK(user.read("runs.csv") ==
        "job,start,funded,notice,end,gpus,outcome,account\n"
        "first,0,0,,3600,0-3,completed,x\n"
        "7,3600,3600,,4800,0-3,lost,x\n"
        "7,7200,7200,,10800,0-1,completed,y\n");
  CHECK(is_blank(user.err));

  const auto before = user.why("7 --at 70m");
  CHECK((before["account"] == "x" && before["gpus"] == 4));
  const auto after = user.why("7 --at 9h");
  CHECK((after["state"] == "completed" && after["account"] == "y" && after["gpus"] == 2));
  REQUIRE(user.allot("simulate . --why 7 --at 2h") == 0);
  CHECK(mentions(user.out, R"(2 GPUs, in the account "y")"));
}

TEST_CASE("a held job waits for its release") {
  const std::string hold = "at = '10m'\njob = 7\naction = 'hold'";
  changing_queue user{{hold, "at = '5h'\njob = 7\naction = 'release'"}};
  CHECK(user.why("7 --at 2h")["cause"] == "held");
  REQUIRE(user.allot("simulate . --why 7 --at 2h") == 0);
  CHECK(mentions(user.out, "none while it is held"));
  CHECK(user.why("7 --at 5h")["state"] == "running");

  changing_queue forgotten{{hold}};
  REQUIRE(forgotten.allot("simulate .") == 0);
  CHECK(mentions(forgotten.err, R"(never finishes 1 job ("7"): a hold is never released)"));
  CHECK(!mentions(forgotten.err, "nothing made progress"));
}

TEST_CASE("an extension protects a running job for longer") {
  changing_queue user{{"at = '30s'\njob = 'first'\naction = 'extend'\nmin_runtime = '3h'"}};
  CHECK(user.why("first --at 10s")["protected_until_s"] == 3600);
  CHECK(user.why("first --at 40s")["protected_until_s"] == 3 * 3600);
}

TEST_CASE("a change that is not made is a warning with its line and its reason") {
  const auto [keys, expected] = GENERATE(table<std::string, std::string>({
      {"at = '5m'\njob = 'first'\naction = 'hold'",
       R"(refuses to hold "first" at 5m: it is running)"},
      {"at = '5m'\njob = 7\naction = 'release'", R"(refuses to release "7" at 5m: it is not held)"},
      {"at = 0\njob = 7\naction = 'hold'",
       R"(refuses to hold "7" at 0s: it is not submitted until 1m)"},
      {"at = '90m'\njob = 'first'\naction = 'hold'",
       R"(refuses to hold "first" at 1h30m: it has ended)"},
      {"at = '5m'\njob = 7\naction = 'amend'\ngpus = 9",
       R"(refuses to amend "7" at 5m: the job needs 9 GPUs)"},
      {"at = '9h'\njob = 7\naction = 'hold'", "ends at 2h, too soon for this change"},
  }));
  changing_queue user{{keys}};
  REQUIRE(user.allot("simulate . --json") == 0);
  CHECK(mentions(user.err, "scenario.toml:5: fair-share " + expected));
  CHECK(nlohmann::json::parse(user.out)["completed"] == 2);
}

TEST_CASE("a malformed change is reported at its line") {
  const auto [keys, expected] = GENERATE(table<std::string, std::string>({
      {"job = 'frist'\naction = 'hold'", R"(:7: the job list has no job "frist")"},
      {"action = 'hold'", ":5: [[changes]] needs job"},
      {"job = 7\naction = 'relase'", R"(did you mean "release"?)"},
      {"job = 7\naction = 'amend'", ":8: amend needs at least one of priority, account"},
      {"job = 7\naction = 'extend'", ":8: extend needs at least one of min_runtime, time_limit"},
      {"job = 7\naction = 'extend'\ngpus = 2", ":9: extend takes no gpus"},
      {"job = 7\naction = 'hold'\npriority = 2", ":9: hold takes no priority"},
      {"job = 7\naction = 'amend'\ngpu = 2", R"(:9: [[changes]] has no key "gpu")"},
      {"job = 7\naction = 'amend'\ngpus = 0", ":5: a job needs at least 1 GPU"},
      {"job = 7\naction = 'amend'\ncpus = -1", ":5: cpus and memory_gib must be from 0"},
  }));
  changing_queue user{{"at = '5m'\n" + keys}};
  CHECK(user.allot("simulate .") == 2);
  CHECK(mentions(user.err, expected));
}

}  // namespace
}  // namespace allot::test
