#include <nlohmann/json.hpp>

#include "formats/workload_csv.hpp"
#include "support/catch.hpp"
#include "support/shell.hpp"

namespace allot::test {
namespace {

struct limits_read {
  explicit limits_read(const std::string& text,
                       runtime::other_columns others = runtime::other_columns::noted) {
    const scratch files;
    files.write("jobs.csv", text);
    jobs = runtime::read_jobs(files.folder() / "jobs.csv", {}, notes, others).jobs;
  }

  std::vector<std::string> notes;
  std::vector<runtime::task> jobs;
};

/// `b` wants the GPUs of `a`, which cannot checkpoint and needs 20 h.
struct long_job_and_rival : shell {
  explicit long_job_and_rival(const std::string& more = "", const std::string& budget = "1") {
    write("scenario.toml", "[[nodes]]\ngpus = 4\n[workload]\njobs = \"jobs.csv\"\n[budgets]\nx = " +
                               budget + "\ny = 1\n" + more);
    write("jobs.csv",
          "id,submit,duration,gpus,account,resumable,time_limit,observed_start\n"
          "a,0,20h,4,x,no,1-00:00:00,0\nb,1h,1h,4,y,yes,,20h\n");
  }

  nlohmann::json json(const std::string& arguments) {
    const int code = allot(arguments + " --json");
    INFO(err);
    REQUIRE(code == 0);
    return nlohmann::json::parse(out);
  }
};

TEST_CASE("a time limit is read as people and Slurm write it") {
  const auto [text, limit] = GENERATE(table<std::string, std::optional<duration>>({
      {"90", 90s},
      {"1h30m", 90min},
      {"2-00:00:00", 48h},
      {"2-12", 60h},
      {"", std::nullopt},
      {"0", std::nullopt},
      {"UNLIMITED", std::nullopt},
      {"Partition_Limit", std::nullopt},
      {"N/A", std::nullopt},
      {"-1", std::nullopt},
  }));
  CAPTURE(text);
  const limits_read list{"id,submit,duration,gpus,Time Limit\na,0,1,1," + text + "\n"};
  CHECK(list.jobs.at(0).request.time_limit == limit);
  CHECK(list.notes.empty());
}

TEST_CASE("a time limit that cannot be read is noted, and the list still loads") {
  const limits_read list{
      "id;submit;duration;gpus;time_limit\na;0;1;1;1h\nb;0;1;1;30:00\nc;0;1;1;3.600\nd;0;1;1;x\n"};
  REQUIRE(list.notes.size() == 1);
  CHECK(mentions(list.notes[0], "jobs.csv:3: time_limit: \"30:00\" could be hours or minutes"));
  CHECK(mentions(list.notes[0], "2 more"));
  CHECK((list.jobs.at(0).request.time_limit == 1h && !list.jobs.at(2).request.time_limit));

  const limits_read minutes{"id,submit,duration,gpus,time_limit\na,0,3000,1,60\n"};
  CHECK(mentions(minutes.notes.at(0), "a bare number is seconds"));
}

TEST_CASE("a file's own columns that are named like time_limit stay its own") {
  const limits_read kept{"id,submit,duration,gpus,TimeLimit,time_limit\na,0,1,1,soon,2h\n",
                         runtime::other_columns::kept};
  const job<runtime::fields>& request = kept.jobs.at(0).request;
  CHECK(request.time_limit == 2h);
  CHECK((request.data.text("time_limit") == "2h" && request.data.text("timelimit") == "soon"));

  const limits_read alike{"id,submit,duration,gpus,time_limit_h\na,0,1,1,2\n"};
  CHECK_FALSE(alike.jobs.at(0).request.time_limit);
  CHECK(mentions(alike.notes.at(0), "\"time_limit_h\" is not read"));
}

TEST_CASE("a time limit saves a job from being killed, unless max_time_limit is 0") {
  long_job_and_rival user;
  const auto swept = user.json("compare . --set time_slice.max_time_limit=7d,0");
  const auto& safe = swept.at("fair-share time_slice.max_time_limit=7d");
  CHECK((safe["completed"] == 2 && safe["killed"] == 0 && safe["lost_gpu_hours"] == 0));
  const auto& off = swept.at("fair-share time_slice.max_time_limit=0");
  CHECK((off["completed"] == 1 && off["killed"] == 1 && off["lost_gpu_hours"] == 32));
  CHECK((off["accounts"]["x"]["killed"] == 1 && off["accounts"]["x"]["lost_gpu_hours"] == 32));
  CHECK(!mentions(user.err, "time_limit"));

  const auto& seen = swept.at("observed");
  CHECK((seen.at("killed").is_null() && seen["accounts"]["x"].at("lost_gpu_hours").is_null()));
}

TEST_CASE("a replay tells of the jobs that their limits do not protect") {
  const auto [budget, cause] = GENERATE(table<std::string, std::string>({
      {"{ max_time_limit = \"12h\" }", "above max_time_limit"},
      {"{ cap_gpu_hours = 50 }", "no room"},
  }));
  long_job_and_rival user{"", budget};
  CHECK(user.json("simulate .")["killed"] == 1);
  CHECK(mentions(user.err, "jobs.csv:2: fair-share may kill 1 job"));
  CHECK(mentions(user.err, cause));
  CHECK(!mentions(user.err, "never finishes"));

  CHECK(user.json("simulate . --policy fair-tree")["killed"] == 0);
  CHECK(user.err.empty());
}

TEST_CASE("a cost of time limits that cannot work is reported at its line") {
  long_job_and_rival user{"[time_slice]\ntime_limit_cost = 0\n"};
  CHECK(user.allot("simulate .") == 2);
  CHECK(mentions(user.err, "scenario.toml:9: time_limit_cost must be above 0"));
}

TEST_CASE("a replay with no until tells of the jobs that never finish") {
  long_job_and_rival user{"[[events]]\nat = \"30m\"\nnode = 0\naction = \"drain\"\n"};
  CHECK(user.json("simulate .")["completed"] == 1);
  CHECK(mentions(user.err, "jobs.csv:3: fair-share never finishes 1 job (\"b\")"));
  user.json("compare . --set until=2d");
  CHECK(!mentions(user.err, "never finishes"));
}

}  // namespace
}  // namespace allot::test
