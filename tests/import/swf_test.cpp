#include "import/importing.hpp"

namespace allot::test {
namespace {

TEST_CASE("swf: processors stand for GPUs, groups for accounts, and -1 for nothing") {
  const runtime::trace found = trace_in(
      "; Version: 2.2\n; MaxProcs: 96\n;\n"
      "  1  100  20  300   4 -1 -1  4 600 524288 1  7  2 -1 1 -1 -1 -1\n"
      "  2\t160  -1  50.5 -1 -1 -1 16  -1 -1 0 -1 -1 -1 1 -1 -1 -1\n"
      "  3  170  -1   -1  -1 -1 -1  8  -1 -1 5  7  2 -1 1 -1 -1 -1\n");
  CHECK(job_list_text(found.jobs) ==
        "id,submit,duration,gpus,account,user,min_runtime,estimate,observed_start,time_limit,"
        "memory_gib,observed_outcome\n1,0,300,4,group-2,user-7,600,600,20,600,2,completed\n"
        "2,60,50.500,16,default,,,,,,,failed\n");
  CHECK(counts_of(found.table.left_out) == "no_duration 1");
  CHECK(found.table.stated_gpus == 96);
}

TEST_CASE("swf: the parts of a job count only if it has no summary") {
  const std::string parts =
      "1 0 0 10 1 -1 -1 1 -1 -1 2 1 1 -1 1 -1 -1 -1\n1 0 50 20 1 -1 -1 1 -1 -1 3 1 1 -1 1 -1 -1 "
      "-1\n";
  CHECK(trace_in("; Preemption: Yes\n" + parts).jobs.size() == 2);
  const runtime::trace found =
      trace_in("; Preemption: Double\n1 0 0 30 1 -1 -1 1 -1 -1 1 1 1 -1 1 -1 -1 -1\n" + parts);
  REQUIRE(found.jobs.size() == 1);
  CHECK(found.jobs[0].length == 30s);
}

TEST_CASE("swf: comments may begin with #, and further fields are reported") {
  const std::string line = "1 0 0 10 4 -1 -1 4 -1 -1 1 5 1 -1 1 -1 -1 -1";
  CHECK(trace_in("# MaxProcs: 16\n" + line).table.stated_gpus == 16);
  CHECK(mentions(all_lines(trace_in(line + " gpu").table.notes), ":1: fields after the 18th"));
  CHECK_FALSE(mentions(all_lines(trace_in(line + " ; a remark").table.notes), "18th"));
}

TEST_CASE("swf: --map chooses among its fields, and a short line is an error") {
  const std::string line = "1 0 0 10 1 -1 -1 1 -1 -1 1 5 1 -1 1 -1 -1 -1\n";
  CHECK(trace_in(line, {.choices = {{"account", "user"}}}).jobs.at(0).account == "user-5");
  CHECK(mentions(refusal_of(line + "2 0 0 10\n"), ":2: the line has 4 fields"));
}

}  // namespace
}  // namespace allot::test
