#include <nlohmann/json.hpp>

#include "support/catch.hpp"
#include "support/shell.hpp"

namespace allot::test {
namespace {

/// `b` takes over when the protection of `a` ends.
struct two_teams : shell {
  explicit two_teams(const std::string& more = "") {
    write("scenario.toml", "[[nodes]]\ngpus = 4\n[budgets]\nx = 1\n\"y.z\" = 1\n" + more +
                               "[workload]\njobs = \"jobs.csv\"\n");
    write("jobs.csv",
          "id,submit,duration,gpus,account,min_runtime\na,0,10h,4,x,6h\nb,1h,1h,4,y.z,1h\n");
  }

  nlohmann::ordered_json json(const std::string& arguments) {
    const int code = allot(arguments + " --json");
    INFO(err);
    REQUIRE(code == 0);
    return nlohmann::ordered_json::parse(out);
  }
};

/// With one space for each run of spaces and ends of lines.
std::string on_one_line(const std::string& text) {
  std::string line;
  for (const char letter : text) {
    const bool is_space = letter == ' ' || letter == '\n';
    if (!is_space || !line.ends_with(' ')) line += is_space ? ' ' : letter;
  }
  return line;
}

TEST_CASE("a sweep gives what editing the scenario would") {
  two_teams user;
  auto swept = user.json("compare . --set time_slice.max_min_runtime=2h,8h");
  REQUIRE(swept.size() == 2);
  for (const std::string value : {"2h", "8h"}) {
    auto& column = swept.at("fair-share time_slice.max_min_runtime=" + value);
    CHECK(column["settings"]["time_slice.max_min_runtime"] == value);
    CHECK(column["rejected"] == (value == "2h" ? 1 : 0));
    column.erase("settings");
    two_teams edited{"[time_slice]\nmax_min_runtime = \"" + value + "\"\n"};
    CHECK(column == edited.json("simulate ."));
  }
  CHECK(mentions(user.err, "set workload.cap_min_runtime=true"));
}

TEST_CASE("with cap_min_runtime, a lower maximum shortens protection and rejects nothing") {
  two_teams user;
  const auto swept = user.json(
      "compare . --set time_slice.max_min_runtime=2h,4h --set workload.cap_min_runtime=true");
  CHECK(swept.at("fair-share time_slice.max_min_runtime=2h")["wait_p90_s"] == 3600);
  CHECK(swept.at("fair-share time_slice.max_min_runtime=4h")["wait_p90_s"] == 3 * 3600);

  user.write("jobs.csv", "id,submit,duration,gpus,account\nwith-default,0,1h,4,x\n");
  CHECK(user.json("compare . --set time_slice.max_min_runtime=30m --set "
                  "workload.cap_min_runtime=true")["fair-share"]["completed"] == 1);
}

TEST_CASE("the table says which columns ran different work, and how to compare them fairly") {
  two_teams user{"[[services]]\nname = \"chat\"\n"};
  user.write("scenario.toml", user.read("scenario.toml") + "demand = \"demand.csv\"\n");
  user.write("demand.csv", "time,service,gpus\n20h,chat,2\n");
  const auto [setting, reason] = GENERATE(table<std::string, std::string>({
      {"time_slice.max_min_runtime=2h,8h",
       "max_min_runtime=2h rejected 1 job with 40.0 GPU-hours. To compare fairly, add --set "
       "workload.cap_min_runtime=true"},
      {"budgets.x.cap_gpu_hours=1,100", "lift the limit that rejects those jobs"},
      {"until=2h,1d", "until=2h ended sooner. To compare fairly, give every column the same until"},
      {"services.chat.max_gpus=1,2", "max_gpus=1 had other demand from services"},
  }));
  REQUIRE(user.allot("compare . --set " + setting) == 0);
  CHECK(mentions(on_one_line(user.out), "Ran the same work no yes"));
  CHECK(mentions(on_one_line(user.out), reason));

  REQUIRE(user.allot("compare . --set time_slice.grace=1m,2m") == 0);
  CHECK(!mentions(user.out, "same work"));
}

TEST_CASE("a sweep runs every combination for every policy, in order") {
  two_teams user;
  REQUIRE(user.allot(
              "compare . --policies fifo,priority --set nodes.count=1,2,1 --set until=2h,1d") == 0);
  CHECK(mentions(user.out, "2 jobs on 4 to 8 GPUs"));
  CHECK(mentions(on_one_line(user.out),
                 " fifo fifo fifo fifo priority priority priority priority "
                 "nodes.count 1 1 2 2 1 1 2 2 "
                 "until 2h 1d 2h 1d 2h 1d 2h 1d "
                 "Ran the same work no yes no yes no yes no yes "
                 "Jobs completed 0 2 1 2 0 2 1 2 "));
}

TEST_CASE("a sweep reaches budgets, and sections by name or by position") {
  two_teams user{"[[nodes]]\ngpus = 4\n[[services]]\nname = \"chat\"\n"};
  const auto only = [&](const std::string& setting) {
    return user.json("compare . --policies fair-share --set " + setting).at("fair-share");
  };
  CHECK(only("budgets.y.z=3")["accounts"]["y.z"]["share"] == 0.75);
  CHECK(only("budgets.x=10%")["accounts"]["x"]["share"] == 0.1);
  CHECK(only("budgets.x.cap_gpu_hours=1")["rejected"] == 1);
  CHECK(only("nodes.1.gpus=2")["wait_p90_s"] == 5 * 3600);
  CHECK(only("services.chat.min_gpus=2")["service_idle_gpu_hours"] > 0);
  CHECK(only("until=01:30:00")["end_s"] == 5400);
}

TEST_CASE("a wrong --set or --report exits 2 with the cause, and writes nothing") {
  two_teams user{"[[nodes]]\ngpus = 4\n"};
  const std::string many = "=1,2,3,4,5,6,7 ";
  const auto [arguments, cause] = GENERATE_COPY(table<std::string, std::string>({
      {"--set until", "write a key and its values"},
      {"--set until=1h,,2h", "a value is empty"},
      {"--set until=1h --set until=2h", "the key is set twice"},
      {"--set grace=1m", "name the key's section too"},
      {"--set time_slice.grase=1m", "did you mean \"grace\"?"},
      {"--set timeslice.grace=1m", "did you mean \"time_slice\"?"},
      {"--set time_slice.grace=1m,soon", "with time_slice.grace=soon: "},
      {"--set time_slice.rotate=true,maybe", "rotate must be true or false"},
      {"--set budgets.xx=1,2", "did you mean \"x\"?"},
      {"--set nodes.count=1,2", "say which, as in nodes.0.count"},
      {"--set nodes.2.count=1", "positions are 0 to 1"},
      {"--set services.chat.warmup=1", "the scenario has no [[services]]"},
      {"--set policy=fifo,backfill", "use --policies"},
      {"--set workload.jobs=a.csv,b.csv", "use --jobs"},
      {"--set a.a" + many + "--set a.b" + many + "--set a.c" + many, "at most 256 combinations"},
      {"--policies fifo,bakfill", "did you mean \"backfill\"?"},
  }));
  CAPTURE(arguments);
  CHECK(user.allot("compare . --report r.html " + arguments) == 2);
  CHECK(mentions(user.err, cause));
  CHECK((user.out.empty() && !std::filesystem::exists(user.folder() / "r.html")));
}

TEST_CASE("a report replaces neither an input nor the schedule") {
  two_teams user;
  const std::string jobs = user.read("jobs.csv");
  CHECK(user.allot("compare . --report jobs.csv") == 2);
  CHECK(user.read("jobs.csv") == jobs);
  CHECK(user.allot("simulate . --schedule out --report ./out") == 2);
  CHECK(user.allot("demo --report no/such/r.html") == 2);
}

TEST_CASE("what really happened is one more column, with only what a job list can show") {
  two_teams user;
  user.write("jobs.csv",
             "id,submit,duration,gpus,account,observed_start\n"
             "a,0,2h,4,x,1h\nb,1h,1h,2,y.z,3h\nc,0,1h,1,x,\n");
  const auto seen = user.json("compare . --policies fifo").at("observed");
  CHECK((seen["jobs"] == 2 && seen["completed"] == 2 && seen["end_s"] == 4 * 3600));
  CHECK((seen["wait_p50_s"] == 3600 && seen["wait_p90_s"] == 7200));
  CHECK(seen["occupancy"] == 10.0 / 16);
  // Each is owed 2 GPUs for the 3 h that it asks; x gets all 6 GPU-hours, and y.z gets 2.
  CHECK(near(seen["delivered"].get<double>(), 8.0 / 12));
  CHECK(seen["accounts"]["x"]["funded_gpu_hours"] == 8);
  for (const char* key : {"preemptions", "rejected", "fragmentation", "goodput", "utilization"}) {
    CHECK(seen.at(key).is_null());
  }
  REQUIRE(user.allot("compare . --policies fifo") == 0);
  CHECK((mentions(user.out, "fifo  observed\n") && mentions(user.out, "leaves out 1 job")));

  const auto cut = user.json("compare . --policies fifo --set until=2h").at("observed");
  CHECK((cut["completed"] == 0 && cut["occupancy"] == 0.5 && cut["wait_p90_s"] == 3600));
  CHECK(!user.json("simulate .").contains("observed"));
}

TEST_CASE("a trace that exceeds the cluster gets no figure that depends on its size") {
  two_teams user;
  user.write("jobs.csv",
             "id,submit,duration,gpus,account,observed_start\na,0,2h,4,x,0\nb,0,1h,2,x,1h\n");
  const auto seen = user.json("compare . --policies fifo").at("observed");
  CHECK((seen.at("occupancy").is_null() && seen.at("fill").is_null() &&
         seen.at("delivered").is_null()));
  CHECK(seen["wait_p90_s"] == 3600);
  REQUIRE(user.allot("compare . --policies fifo") == 0);
  CHECK(mentions(user.out, "up to 6 GPUs"));
}

TEST_CASE("the result says what rests on the assumption that jobs can checkpoint") {
  two_teams user;
  user.write("jobs.csv",
             "id,submit,duration,gpus,account,resumable\n"
             "a,0,10h,4,x,\nb,2h,1h,4,y.z,yes\nc,1d,1h,1,x,\nd,2d,1h,1,x,no\n");
  const auto rests = user.json("simulate .")["assumed_resumable"];
  CHECK((rests["jobs"] == 2 && rests["gpu_hours"] == 41));
  CHECK((rests["interrupted_jobs"] == 1 && rests["interrupted_gpu_hours"] == 40));
  REQUIRE(user.allot("compare .") == 0);
  CHECK(mentions(user.out, "assumes that 2 jobs with 41.0 of the 46.0 GPU-hours can checkpoint"));

  const auto opposite = user.json("compare . --set workload.resumable=false").at("fair-share");
  CHECK((opposite["assumed_resumable"]["jobs"] == 0 && opposite["completed"] == 3));
  user.write("jobs.csv", "id,submit,duration,gpus,account,resumable\na,0,1h,1,x,yes\n");
  REQUIRE(user.allot("compare .") == 0);
  CHECK(!mentions(user.out, "checkpoint"));
}

TEST_CASE("names stay text in the report's data and in the schedule") {
  two_teams user;
  const std::string markup = "</script><!--<script>";
  user.write("jobs.csv",
             "id,submit,duration,gpus,account\n" + markup + ",0,1h,1,x\n=1+1,0,1h,1,x\n");
  REQUIRE(user.allot("simulate . --report r.html --schedule runs.csv") == 0);
  CHECK(mentions(user.read("runs.csv"), "\n'=1+1,0,"));
  const std::string page = user.read("r.html");
  const std::size_t first = page.find('>', page.find("<script id=\"data\"")) + 1;
  const auto data = nlohmann::json::parse(page.substr(first, page.find('<', first) - first));
  CHECK(data["jobs"]["names"][0] == markup);
  CHECK(page.find("Permission is hereby granted") != std::string::npos);
}

}  // namespace
}  // namespace allot::test
