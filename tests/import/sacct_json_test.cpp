#include "import/importing.hpp"

namespace allot::test {
namespace {

using namespace allot::runtime;

/// How one release of Slurm writes a number that may be absent, its absence, and a state.
struct json_release {
  std::string number;
  std::string absent;
  std::string state;
};

const json_release plain_numbers{"#", "null", R"("#")"};
const json_release wrapped_numbers{R"({"set":true,"infinite":false,"number":#})",
                                   R"({"set":false,"infinite":false,"number":0})", R"("#")"};
const json_release listed_states{wrapped_numbers.number, wrapped_numbers.absent, R"(["#"])"};

/// The first task of an array, on two nodes. Its step has other times and resources.
std::string json_job_of(const json_release& release = listed_states) {
  return R"({"account":"nlp","user":"ada","partition":"gpu","cluster":"east","job_id":43,
"qos":"high","association":{"account":"other","user":"other"},
"array":{"job_id":41,"task_id":)" +
         replaced(release.number, "#", "0") + R"(},"het":{"job_id":0,"job_offset":)" +
         release.absent + R"(},
"time":{"submission":1772611000,"eligible":1772611200,"start":1772611260,"end":1772614860,
"elapsed":3600,"limit":)" +
         replaced(release.number, "#", "120") + R"(},"state":{"current":)" +
         replaced(release.state, "#", "CANCELLED") + R"(},
"steps":[{"time":{"elapsed":5},"tres":{"allocated":[{"type":"gres","name":"gpu","count":1}]}}],
"tres":{"allocated":[{"type":"cpu","name":null,"count":16},{"type":"mem","name":"","count":65536},
{"type":"energy","count":-2},{"type":"node","count":2},{"count":8,"name":"gpu","type":"gres"},
{"type":"gres","name":"gpu:a100","count":8}],
"requested":[{"type":"gres","name":"gpu","count":64}]}})";
}

std::string json_answer(const std::string& jobs) {
  return R"({"meta":{"slurm":{"release":"24.11.5"}},"errors":[],"jobs":[)" + jobs + "]}\n";
}

TEST_CASE("sacct --json: each release gives the jobs that its table does") {
  const std::string job = json_job_of(GENERATE(plain_numbers, wrapped_numbers, listed_states));
  const std::string expected = jobs_from(
      "JobID|Account|User|Eligible|Start|Elapsed|Timelimit|State|AllocTRES\n"
      "41_0|nlp|ada|2026-03-04T08:00:00|2026-03-04T08:01:00|01:00:00|02:00:00|CANCELLED by 7|"
      "cpu=16,gres/gpu=8,mem=64G,node=2\n");
  CHECK(mentions(expected, "41_0,0,3600,8,nlp,ada,2,7200,7200,60,7200,16,64,cancelled\n"));
  CHECK(jobs_from(json_answer(job)) == expected);
  CHECK(jobs_from("[" + job + "]") == expected);
  CHECK(jobs_from(job + "\n" + job) == expected);
  CHECK(jobs_from(json_answer(replaced(job, R"("count":8)", R"("count":8.0)"))) == expected);
  CHECK(trace_in(json_answer(job)).origin == std::chrono::seconds{1'772'611'200});
}

TEST_CASE("sacct --json: limits that are not set, and states with flags") {
  const std::string limit = replaced(listed_states.number, "#", "120");
  const std::string none =
      GENERATE(as<std::string>{}, "null", "-1", "4294967295", R"("Infinity")",
               R"({"set":false,"infinite":true,"number":0})", wrapped_numbers.absent);
  const std::string job = replaced(json_job_of(), R"(["CANCELLED"])", R"(["PENDING","REQUEUED"])");
  const trace found = trace_in(json_answer(replaced(job, limit, none)));
  REQUIRE(found.jobs.size() == 1);
  CHECK((!found.jobs[0].time_limit && found.jobs[0].min_runtime == 8h));
  CHECK(found.jobs[0].outcome == job_outcome::interrupted);
}

TEST_CASE("sacct --json: joined exports, and jobs that are left out, keep their lines") {
  const std::string job = json_job_of();
  const std::string running = replaced(replaced(job, "1772614860", "0"), "CANCELLED", "RUNNING");
  const std::string elsewhere = replaced(replaced(job, "east", "west"), ":41", ":0");
  const std::string text = json_answer(job + ",\n" + running) + json_answer(job + "," + elsewhere);
  const trace found = trace_in(text);
  CHECK(counts_of(found.table.left_out) == "not_ended 1, repeats 1");
  CHECK(found.table.left_out.entries[0].first_line == 11);
  CHECK(mentions(all_lines(found.table.notes), "the clusters \"east\", \"west\" count as one"));
  const trace west = trace_in(
      text, {.choices = {{"partition", "Cluster"}, {"account", "QOS"}}, .partitions = {"west"}});
  REQUIRE(west.jobs.size() == 1);
  CHECK((west.jobs[0].id == "43" && west.jobs[0].account == "high"));
}

TEST_CASE("sacct --json: other JSON names the cause") {
  const std::string whole = json_answer(json_job_of());
  CHECK(mentions(refusal_of(whole.substr(0, 400)), "cut short"));
  CHECK(mentions(refusal_of(whole + "sacct: error"), ":11: this is not valid JSON"));
  CHECK(mentions(refusal_of("Welcome to east\n" + whole), ":2: JSON begins here"));
  CHECK(mentions(refusal_of("meta:\n  plugin: x\njobs:\n"), "this is YAML"));
  CHECK(mentions(refusal_of(json_answer("")), "it lists no jobs"));
  CHECK(mentions(refusal_of(json_answer(R"({"job_id":1,"job_state":["RUNNING"]})")), "squeue"));
  CHECK(mentions(refusal_of(R"({"errors":[{"description":"No database"}]})"), "No database"));
  CHECK(mentions(refusal_of(R"({"errors":[{"description":"Unable to parse time format"}]})"),
                 "unset SLURM_TIME_FORMAT"));
  CHECK(mentions(refusal_of(R"([{"id":1,"gpus":2}])"), "no JSON but that of sacct"));
  CHECK(mentions(refusal_of(std::string(100'000, '[')), "over 64 levels"));
  CHECK(mentions(refusal_of(replaced(whole, "3600", R"("long")")), ":1: ElapsedRaw: \"long\""));
  CHECK(mentions(refusal_of(whole, {{{"account", "Team"}}}), "there is no column \"Team\""));
}

}  // namespace
}  // namespace allot::test
