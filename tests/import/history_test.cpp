#include <nlohmann/json.hpp>

#include "formats/scenario.hpp"
#include "import/importing.hpp"
#include "study/replay/study.hpp"
#include "support/shell.hpp"

namespace allot::test {
namespace {

using namespace allot::runtime;

/// The first job has no limit and fills the cluster for two days. The second overran its limit.
constexpr const char* month_of_jobs =
    "JobID|Account|Partition|Submit|Start|Elapsed|Timelimit|State|AllocTRES\n"
    "1|nlp|a|2026-03-04T08:00:00|2026-03-04T08:00:00|2-00:00:00|UNLIMITED|COMPLETED|"
    "cpu=64,gres/gpu:h100=8,mem=500G,node=1\n"
    "2|vision|b|2026-03-04T09:00:00|2026-03-06T08:00:00|10:00:30|10:00:00|TIMEOUT|"
    "gres/gpu:a100=8,node=1\n"
    "3|vision|b|2026-03-04T10:00:00|2026-03-06T19:00:00|01:00:00|02:00:00|CANCELLED by 9|"
    "gres/gpu:a100=8,node=1\n";

struct imported_month : shell {
  explicit imported_month(const std::string& text = month_of_jobs) {
    write("history.txt", text);
    REQUIRE(allot("import history.txt --scenario month") == 0);
  }

  nlohmann::json compared(const std::string& flags = "") {
    REQUIRE(allot("compare month --json " + flags) == 0);
    return nlohmann::json::parse(out);
  }

  void edit(std::string_view from, std::string_view to) {
    const std::string before = read("month/scenario.toml");
    REQUIRE(mentions(before, from));
    write("month/scenario.toml", replaced(before, from, to));
  }

  [[nodiscard]] scenario opened() const { return read_scenario(folder() / "month"); }
  [[nodiscard]] std::string assumptions() const { return all_lines(assumptions_of(opened())); }
};

constexpr const char* with_checkpoints = "fair-share if all checkpointed";

TEST_CASE("a limit is raised to the length of a job that overran it") {
  const trace found = trace_in(month_of_jobs);
  CHECK((found.jobs.at(1).time_limit == 10h + 30s && found.jobs[1].estimate == 10h));
  CHECK((!found.jobs[0].time_limit && found.jobs.at(2).time_limit == 2h));
  CHECK(counts_of(found.changed) == "over_time_limit 1");
}

TEST_CASE("an import says which jobs fair-share may kill for want of a time limit") {
  CHECK(
      mentions(imported_month{}.err, "no checkpoint: 1 job with 384 GPU-hours; --map time_limit"));
  CHECK(!mentions(imported_month{replaced(month_of_jobs, "UNLIMITED", "3-00:00:00")}.err, "kill"));
}

TEST_CASE("imported history is compared as jobs are, and as if all checkpointed") {
  const nlohmann::json results = imported_month{}.compared();
  CHECK(results["fair-share"]["killed"] == 1);
  CHECK(results["fair-share"]["lost_gpu_hours"] >= 8 * 8);
  CHECK(results["fair-share"]["assumed_resumable"]["jobs"] == 0);
  CHECK(results.at(with_checkpoints)["killed"] == 0);
  CHECK(results[with_checkpoints]["lost_gpu_hours"] == 0);
  CHECK(results[with_checkpoints]["completed"] == 3);
  CHECK(results[with_checkpoints]["assumed_resumable"]["jobs"] == 3);
}

TEST_CASE("there is no second column where the user or the trace has settled it") {
  imported_month user;
  CHECK(user.compared("--set time_slice.grace=2m").contains(with_checkpoints));
  CHECK(!user.compared("--policies fair-share,fifo").contains(with_checkpoints));
  CHECK(!user.compared("--set workload.resumable=false").contains(with_checkpoints));
  CHECK(user.compared("--set time_slice.grace=2m,3m").size() == 3);
  user.edit("resumable = false", "resumable = true");
  CHECK(!user.compared().contains(with_checkpoints));
  imported_month told{"submit,duration,gpus,resumable\n0,60,1,no\n0,60,1,yes\n"};
  CHECK(!told.compared().contains(with_checkpoints));
}

TEST_CASE("a study with no second column says that jobs are taken not to checkpoint") {
  const scenario given = imported_month{}.opened();
  study plan{.policies = {"fair-share"}};
  CHECK(mentions(all_lines(run_study(plan, given).assumptions), "they are taken not to"));
  plan.again_with_checkpoints = "fair-share";
  CHECK(!mentions(all_lines(run_study(plan, given).assumptions), "they are taken not to"));
}

TEST_CASE("jobs that were cut short are not called completed in what really happened") {
  imported_month user;
  const nlohmann::json observed = user.compared()["observed"];
  CHECK((observed["jobs"] == 3 && observed["completed"] == 1));
  CHECK(observed["accounts"]["nlp"]["completed"] == 1);
  CHECK(observed["accounts"]["vision"]["completed"] == 0);
  CHECK(mentions(user.err, "1 cancelled, 1 timed out"));
}

TEST_CASE("states become outcomes, which come through a second import") {
  const auto [state, outcome] =
      GENERATE(table<std::string, job_outcome>({{"Pass", job_outcome::completed},
                                                {"Succeeded", job_outcome::completed},
                                                {"OUT_OF_ME+", job_outcome::failed},
                                                {"Killed", job_outcome::cancelled},
                                                {"TO", job_outcome::timed_out},
                                                {"NODE_FAIL", job_outcome::interrupted},
                                                {"Terminated", job_outcome::unknown}}));
  const std::string text = "submit,duration,gpus,status\n0,9,1," + state + "\n";
  CHECK(trace_in(jobs_from(text)).jobs.at(0).outcome == outcome);
  CHECK(mentions(all_lines(trace_in(text).table.notes), "counts as completed") ==
        (outcome == job_outcome::unknown));
}

TEST_CASE("a scenario states what was inferred, until it is corrected") {
  imported_month user;
  CHECK(mentions(user.assumptions(), "size, 8 GPUs, is inferred. The jobs held at most 8 GPUs"));
  CHECK(mentions(user.assumptions(), "The shares are inferred"));
  CHECK(mentions(user.assumptions(), "partitions \"a\", \"b\" are pooled"));
  CHECK(mentions(user.assumptions(), "models \"a100\", \"h100\" are pooled"));
  CHECK(mentions(user.assumptions(), "save in 1m and to restart in 2m"));
  CHECK(mentions(user.assumptions(), "never to run out of CPUs"));
  user.edit("count = 1", "count = 2");
  user.edit("\"nlp\" = ", "\"nlp\" = 1");
  user.edit("# cpus = 64", "cpus = 64");
  user.edit("restart = \"120s\"", "restart = \"10m\"");
  CHECK(!mentions(user.assumptions(), "inferred"));
  CHECK(!mentions(user.assumptions(), "CPUs"));
  CHECK(mentions(user.assumptions(), "restart in 10m"));
}

TEST_CASE("a scenario keeps the real start of its own jobs") {
  const auto [text, has_zone] = GENERATE(table<std::string, bool>(
      {{month_of_jobs, false},
       {"submit,duration,gpus\n2026-03-04T09:00:00+01:00,9,1\n", true},
       {"submit,duration,gpus\n1772611200,9,1\n", true},
       {"; UnixStartTime: 1772611100\n1 100 0 9 1 -1 -1 1 -1 -1 5 1 1 1 1 1 -1 -1\n", true}}));
  imported_month user{text};
  const timestamp start = user.opened().start.value();
  CHECK((start.time == std::chrono::seconds{1'772'611'200} && start.has_zone == has_zone));
  user.write("other.csv", "id,submit,duration,gpus\na,0,9,1\n");
  CHECK(!read_scenario(user.folder() / "month", user.folder() / "other.csv").start);
  user.edit("start = 2026", "start = 7 # ");
  CHECK(user.allot("simulate month") == 2);
  CHECK(mentions(user.err, "start must be a date"));
}

TEST_CASE("a scenario with no record of an import replays as it did") {
  imported_month user;
  const std::string text = user.read("month/scenario.toml");
  user.write("month/scenario.toml", text.substr(0, text.find("[imported]")));
  CHECK((user.assumptions().empty() && !user.opened().start));
  CHECK(!user.compared().contains(with_checkpoints));
}

}  // namespace
}  // namespace allot::test
