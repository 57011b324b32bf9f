#include <cstring>

#include "formats/tres.hpp"
#include "import/importing.hpp"
#include "study/import/command.hpp"

namespace allot::test {
namespace {

using namespace allot::runtime;

constexpr const char* two_jobs =
    "JobID|JobName|Account|User|Partition|Submit|Eligible|Start|End|Elapsed|Timelimit|State|"
    "NodeList|AllocTRES\n"
    "41|train|nlp|ada|gpu|2026-03-04T08:00:00|2026-03-04T09:00:00|2026-03-04T09:30:00|"
    "2026-03-05T10:30:00|1-01:00:00|2-00:00:00|COMPLETED|n[1,3]|"
    "billing=8,cpu=8,gres/gpu:h100=8,gres/gpu=8,mem=1T,node=2\n"
    "41.batch|batch|nlp|||2026-03-04T09:30:00|2026-03-04T09:30:00|2026-03-04T09:30:00|"
    "2026-03-05T10:30:00|1-01:00:00||COMPLETED|n1|cpu=4,gres/gpu=4,mem=500G,node=1\n"
    "42_7|eval|vision|bo|gpu|2026-03-04T09:10:00|Unknown|2026-03-04T09:10:05|"
    "2026-03-04T09:12:05|00:02:00|00:10:00|CANCELLED by 1001|n2|cpu=1,gres/gpu:a100=1,node=1\n";

constexpr const char* two_jobs_imported =
    "id,submit,duration,gpus,account,user,nodes,min_runtime,estimate,observed_start,time_limit,"
    "cpus,memory_gib,observed_outcome\n"
    "41,0,90000,8,nlp,ada,2,28800,172800,1800,172800,8,1024,completed\n"
    "42_7,600,120,1,vision,bo,,600,600,605,600,1,,cancelled\n";

TEST_CASE("sacct: a job arrives when it is eligible, and its limit is capped") {
  CHECK(jobs_from(two_jobs) == two_jobs_imported);
  CHECK(trace_in(two_jobs, {.max_min_runtime = 1h}).jobs[0].min_runtime == 1h);
  CHECK(counts_of(trace_in(two_jobs).table.left_out) == "steps 1");
}

TEST_CASE("sacct: a job that allot held arrives when it began to wait") {
  const auto arrival = [](const std::string& mark) {
    const trace found = trace_in(
        "JobID|Submit|Eligible|Start|ElapsedRaw|AllocTRES|AdminComment\n1|100|100|100|6|gres/"
        "gpu=1|\n"
        "2|200|900|901|6|gres/gpu=1|" +
        mark + "\n");
    return found.jobs.at(1).submit;
  };
  CHECK(arrival("allot: released; time-min=0 nice=0 nodelist= waited=300") == 500s);
  CHECK(arrival("allot: released; time-min=0 nice=0 nodelist= waited=99999") == 100s);
  CHECK(arrival("allot: released; time-min=0 nice=0 nodelist=") == 100s);
  CHECK(arrival("ask|ops waited=300") == 800s);
}

TEST_CASE("sacct: any delimiter gives the same jobs, with or without one at the end") {
  const std::string delimiter = GENERATE(as<std::string>{}, "|", ",", ";", "\t", "^|^", "|#", "@");
  const std::string ending = GENERATE(as<std::string>{}, "\n", "|\n");
  CAPTURE(delimiter, ending);
  CHECK(jobs_from(replaced(replaced(two_jobs, "\n", ending), "|", delimiter)) == two_jobs_imported);
}

TEST_CASE("sacct: a job's name may hold the delimiter, a quote or a line end") {
  const std::string name = GENERATE(as<std::string>{}, "a|b", "a||b|", "\"a", "a\nb", "a\n\nb");
  CAPTURE(name);
  CHECK(jobs_from(replaced(two_jobs, "train", name)) == two_jobs_imported);
  CHECK(trace_in("JobID|Submit|ElapsedRaw|AllocTRES|JobName\n1|5|6|gres/gpu=1|" + name + "\n")
            .jobs.size() == 1);
}

TEST_CASE("sacct: several columns of one row may hold the delimiter, and the last one line ends") {
  const std::string end = GENERATE("\n", "|\n");
  const trace found =
      trace_in("JobID|JobName|Submit|Account|Elapsed|Constraints|AllocTRES|SubmitLine" + end +
               "1|a|b|5|nlp|00:01:00|a100|h100|gres/gpu=2|sbatch --wrap=set -e\nzcat x | wc\nexit" +
               end + "2|c|6|nlp|00:02:00||gres/gpu=1|sbatch run.sh" + end);
  CHECK(job_list_text(found.jobs) ==
        "id,submit,duration,gpus,account\n1,0,60,2,nlp\n2,1,120,1,nlp\n");
  CHECK(counts_of(found.table.left_out) == "continued_text 2");
  CHECK(mentions(refusal_of("JobID|Submit|Elapsed|AllocTRES|JobName\n1|5|00:0"), "cut short"));
}

TEST_CASE("sacct: with commas as the delimiter, names and lists keep theirs") {
  const std::string waiting =
      "43|x|nlp|bo|a,b|2026-03-04T09:10:00|Unknown|Unknown|Unknown|00:00:00|"
      "00:10:00|PENDING|None assigned|\n";
  CHECK(jobs_from(replaced(replaced(two_jobs, "train", "lr=1,b") + waiting, "|", ",")) ==
        two_jobs_imported);
}

TEST_CASE("sacct: a row with two readings, or too few fields, is refused") {
  CHECK(mentions(refusal_of("JobID|Submit|Elapsed|AllocTRES|JobName|Account|WorkDir\n"
                            "1|5|00:01:00|gres/gpu=1|a|b|c|d\n"),
                 ":2: the row has 8 fields, and the header 7; a name holds the delimiter"));
  CHECK(mentions(refusal_of(std::string{two_jobs} + "43|x|nlp|ada|gpu|2026-03-04T08:00:00"),
                 ":5: the row has 6 fields"));
}

TEST_CASE("sacct: a table of fixed width") {
  const std::string header =
      "JobID           Account              Submit    Elapsed  Timelimit      State  "
      "                      AllocTRES \n"
      "------------ ---------- ------------------- ---------- ---------- ---------- "
      "-------------------------------- \n";
  const std::string job =
      "77           languagem+ 2026-03-04T08:00:00   00:01:00 14-00:00:+ CANCELLED+ ";
  const trace found =
      trace_in(header + job + "billing=4,cpu=4,gres/gpu=2,mem=+ \n" +
               "77.extern               2026-03-04T08:00:00   00:01:00             COMPLETED  "
               "        cpu=4,gres/gpu=2,node=1 \n");
  CHECK(job_list_text(found.jobs) ==
        "id,submit,duration,gpus,account,min_runtime,estimate,time_limit,cpus,observed_outcome\n"
        "77,0,60,2,languagem+,28800,1209600,1209600,4,cancelled\n");
  CHECK(mentions(all_lines(found.table.notes), "\"languagem+\" was cut"));
  CHECK(mentions(refusal_of(header + job + "billing=128,cpu=128,gres/gpu=12+ \n"),
                 ":3: AllocTRES: \"billing=128,cpu=128,gres/gpu=12+\" was cut"));
}

TEST_CASE("sacct: columns of fixed width may be padded by bytes or by characters") {
  const std::string name = GENERATE("ééééé x     ", "ééééé x");
  CHECK(jobs_from("JobID JobName      Account Submit Elapsed  AllocTRES\n"
                  "----- ------------ ------- ------ -------- ----------\n"
                  "1     " +
                  name + " nlp     100000 00:01:00 gres/gpu=2\n") ==
        "id,submit,duration,gpus,account\n1,0,60,2,nlp\n");
}

TEST_CASE("sacct: several clusters, and GRES that are no GPUs, are reported") {
  const std::string text =
      "JobID|Cluster|Submit|ElapsedRaw|AllocTRES\n1|north|0|5|gres/gpu=1\n"
      "2|south|0|5|gres/gpu=1\n3|south|0|5|gres/shard=2,gres/gpumem=0\n";
  const std::string notes = all_lines(trace_in(text).table.notes);
  CHECK(mentions(notes, R"(the clusters "north", "south" count as one)"));
  CHECK(mentions(notes, R"(held "gres/shard" and no gres/gpu)"));
  CHECK(trace_in(text, {.choices = {{"partition", "Cluster"}}, .partitions = {"north"}})
            .jobs.size() == 1);
}

TEST_CASE("sacct: ReqGRES counts for each node, and Slurm shortens large counts") {
  CHECK(jobs_from("JobID|Submit|ElapsedRaw|NNodes|ReqGRES\n1|0|5|2|gpu:4\n2|0|5|1.50K|gpu:1\n") ==
        "id,submit,duration,gpus,account,nodes\n1,0,5,8,default,2\n2,0,5,1536,default,1536\n");
}

TEST_CASE("sacct: a site's own time format is read, or named as the cause") {
  CHECK(jobs_from(replaced(replaced(two_jobs, "04T", "04-"), "05T", "05-")) == two_jobs_imported);
  CHECK(mentions(refusal_of(replaced(two_jobs, "2026-03-04T", "Ystday ")), "SLURM_TIME_FORMAT"));
}

TEST_CASE("sacct: every row that is left out is counted by its cause") {
  const std::string text =
      "JobID|Partition|Submit|Start|End|State|Timelimit|AllocTRES\n"
      "1|a|100|110|120|REQUEUED|UNLIMITED|gres/gpu=1\n"
      "1|a|120|130|150|COMPLETED|Partition_Limit|gres/gpu=1\n"
      "1|a|120|130|150|COMPLETED|Partition_Limit|gres/gpu=1\n"
      "2_[1-9%2]|a,b|100|Unknown|Unknown|PENDING|10|\n"
      "3|a|100|None|105|CANCELLED by 7|10|\n"
      "4|a|100|110|Unknown|RUNNING|10|gres/gpu=1\n"
      "5|a|100|110|900|RUNNING|10|gres/gpu=1\n"
      "6|a|100|110|120|COMPLETED|10|cpu=1,gres/gpumem=4G,gres/shard=1\n"
      "7|a|100|110|110|FAILED|10|gres/gpu=1\n"
      "8+1|b|140|139|150|COMPLETED|05:30|gres/gpu=1\n";
  const trace found = trace_in(text);
  CHECK(job_list_text(found.jobs) ==
        "id,submit,duration,gpus,account,min_runtime,estimate,observed_start,time_limit,observed_"
        "outcome\n"
        "1,0,10,1,default,28800,,10,,interrupted\n1#2,20,20,1,default,28800,,30,,completed\n"
        "8+1,39,11,1,default,330,330,39,330,completed\n");
  CHECK(counts_of(found.table.left_out) ==
        "never_started 2, not_ended 2, no_gpu 1, no_time 1, repeats 1");
  CHECK(counts_of(found.changed) == "started_before_arrival 1, repeated_id 1");
  CHECK(trace_in(text, {.partitions = {"b"}}).jobs.size() == 1);
  CHECK(mentions(refusal_of(text, {.partitions = {"c"}}), "the others are \"a\", \"a,b\", \"b\""));
}

TEST_CASE("sacct: a spreadsheet's copy gives the same jobs") {
  CHECK(jobs_from("JobID,User,Submit,Elapsed,AllocTRES\n"
                  "9,ada,3/14/2026 8:00,4:00:25,\"cpu=1,gres/gpu=2\"\n"
                  "9,,3/14/2026 8:01,3:00:00,\"cpu=1,gres/gpu=2\"\n") ==
        "id,submit,duration,gpus,account,user,cpus\n9,0,14425,2,default,ada,1\n");
  // It held each line in one cell.
  CHECK(jobs_from("JobID|Submit|ElapsedRaw|AllocTRES\n\"9|0|5|cpu=1,gres/gpu=2\"\n") ==
        "id,submit,duration,gpus,account,cpus\n9,0,5,2,default,1\n");
}

TEST_CASE("sacct: GPUs may stand in AllocGRES alone") {
  CHECK(trace_in("JobID|Submit|Elapsed|AllocGRES|AllocTRES\n1|0|05:30|gpu:v100:3|cpu=1,node=1\n")
            .jobs.at(0)
            .gpu_hours() == 3 * to_hours(330s));
}

TEST_CASE("sacct: an export that cannot serve names the command that can") {
  CHECK(mentions(refusal_of("JobID|JobName|Partition|Account|AllocCPUS|State|ExitCode\n"),
                 sacct_command));
  CHECK(mentions(refusal_of("{\"jobs\": []}"), "-E now --json"));
  CHECK(mentions(refusal_of(std::strchr(two_jobs, '\n')), "run sacct without -n"));
  CHECK(mentions(refusal_of("Account|User|RawShares\nroot||1\n"), "--shares"));
}

TEST_CASE("a GPU counts once, with or without its type") {
  const auto gpus_in_tres = [](std::string_view list) { return read_tres(list).gpus; };
  CHECK(gpus_in_tres("cpu=8,gres/gpu:a100=2,gres/gpu:h100=1,gres/gpu=3") == 3);
  CHECK(gpus_in_tres("gres/gpu:a100=2,gres/gpu:3g.40gb=1") == 3);
  CHECK(gpus_in_tres("gres/gpumem=80G,gres/gpuutil=9,gres/mps=50") == 0);
  CHECK(gpus_in_tres("gres/gpu=2K") == 2048);
  CHECK(gpus_in_tres("gpu:a100:2(IDX:0,1),mic:4") == 2);
  CHECK(gpus_in_tres("gpu:a100") == 1);
  CHECK(gpus_in_tres("gres:gpu:4") == 4);
  CHECK(gpus_in_tres("7696487:2") == 2);
  CHECK_THROWS_AS(gpus_in_tres("gres/gpu=nan"), value_error);
  CHECK_THROWS_AS(gpus_in_tres("gres/gpu=999999999K"), value_error);
}

TEST_CASE("runs for a ledger keep their own times, and may not have ended") {
  const std::string header = "JobIDRaw|Account|User|Partition|Start|End|AllocTRES\n";
  CHECK(read_sacct_runs(header, "sacct").empty());
  const std::vector<sacct_run> runs = read_sacct_runs(
      header +
          "5|nlp|ada|gpu|1772611200|1772611260|gres/gpu=2\n6|nlp|bo|gpu|1772611300|Unknown|"
          "gres/gpu=1\n7|nlp|bo|gpu|Unknown|Unknown|\n8|nlp|bo|cpu|1772611300|1772611301|cpu=1\n",
      "sacct");
  REQUIRE(runs.size() == 2);
  CHECK((runs[0].id == "5" && runs[0].user == "ada" && runs[0].gpus == 2));
  CHECK((runs[0].start == 1'772'611'200s && runs[0].end == 1'772'611'260s));
  CHECK_FALSE(runs[1].end);
}

}  // namespace
}  // namespace allot::test
