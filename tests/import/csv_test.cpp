#include "import/importing.hpp"

namespace allot::test {
namespace {

using namespace allot::runtime;

constexpr const char* plain_header = "submit,duration,gpus\n";

TEST_CASE("csv: the same jobs, however their times are written") {
  const std::string text = GENERATE(
      as<std::string>{}, "submit,duration,gpus\n0,5400,2\n3600,60,1\n",
      "Report of March\n\nGPUs;Run Time;Submit Time\n1;00:01:00;14.03.2026 10:00\n;;\n"
      "2;0-01:30:00;14.03.2026 09:00\n",
      "submit,duration,gpus\n1773478800,1h30m,2.0\n1773482400,1m,1.0\n",
      "submit,duration,gpus\n1773478800000,0 days 01:30:00,2\n1773482400000,60,1\n",
      "submit_h\tDuration (min)\tnum_gpus\n0\t90\t2\n1\t1\t1\n",
      "start,end,gpus\n2026-03-14T09:00Z,2026-03-14T11:30+01:00,2\n"
      "2026-03-14T10:00Z,2026-03-14T10:01Z,1\n",
      "submit,duration,gpus\n\"Mar 14, 2026 9:00 AM\",5400,gpu:2\n14-Mar-26 10:00,60,gpu:a100:1\n",
      "| submit | duration | gpus |\n|---|---|---|\n| 0 | 5400 | 2 |\n| 3600 | 60 | 1 |\n",
      "submit duration gpus\n------ -------- ----\n     0     5400    2\n  3600       60    1\n");
  CAPTURE(text);
  CHECK(jobs_from(text) ==
        "id,submit,duration,gpus,account\nj1,0,5400,2,default\nj2,3600,60,1,default\n");
}

TEST_CASE("csv: a file without known columns is told which flags to use") {
  const std::string text = "Created At,gpu_type,gpu cards,hours,team\n2026-03-14,a100,2,1.5,nlp\n";
  CHECK(mentions(refusal_of(text),
                 "--map 'submit=Created At' --map duration=hours --map 'gpus=gpu cards' "
                 "--map account=team"));
  const std::vector<column_choice> choices{
      {"submit", "created_at"}, {"duration", "hours"}, {"gpus", "gpu cards"}, {"account", "team"}};
  CHECK(jobs_from(text, {choices}) == "id,submit,duration,gpus,account\nj1,0,5400,2,nlp\n");
  CHECK(mentions(all_lines(trace_in(text, {choices}).table.notes), "not read: \"gpu_type\""));
  CHECK(mentions(refusal_of(text, {{{"gpus", "gpu_kards"}}}), "did you mean \"gpu cards\"?"));
  CHECK(mentions(refusal_of("time,requests\n0,5\n"), "--replica-rate"));
}

TEST_CASE("csv: --map gives a column its unit") {
  const trace found =
      trace_in("submit,took,share\n0,1:30,50\n", {{{"duration", "took:h"}, {"gpus", "share:%"}}});
  CHECK((found.jobs.at(0).length == 90min && found.jobs[0].gpus == 1));
  CHECK(counts_of(found.changed) == "part_of_gpu 1");
  CHECK(mentions(refusal_of("submit,took,gpus\n", {{{"duration", "took:x"}}}), "not a unit"));
}

TEST_CASE("csv: microseconds and nanoseconds are units, in a flag or a header") {
  const std::string expected =
      "id,submit,duration,gpus,account\nj1,0,60,1,default\nj2,5,1.500,1,default\n";
  const std::string rows = "600000000,60000000,1\n605000000,1500000,1\n";
  const trace found =
      trace_in(plain_header + rows, {{{"submit", "submit:us"}, {"duration", "duration:µs"}}});
  CHECK(job_list_text(found.jobs) == expected);
  CHECK(mentions(found.table.columns.described(), "submit=submit:us, duration=duration:us"));
  CHECK(jobs_from("submit_us,Duration (us),gpus\n" + rows) == expected);
  CHECK(jobs_from("submit_ns,duration_ns,gpus\n0,6e10,1\n5e9,1.5e9,1\n") == expected);
  CHECK(mentions(refusal_of("submit,start,end,duration,gpus\n0,0,60,60000000,1\n"),
                 "duration=duration:us"));
}

TEST_CASE("csv: what is ambiguous names the flag that settles it") {
  const std::string header = plain_header;
  const std::string dates = header + "03/04/2026,1,1\n04/04/2026,1,1\n";
  CHECK(mentions(refusal_of(dates),
                 ":2: submit: \"03/04/2026\" could have the day or the month "
                 "first; add --date-order dmy or --date-order mdy"));
  CHECK(trace_in(dates, {.style = {.dates = date_order::day_first}}).jobs.at(1).submit == 24h);
  CHECK(trace_in(dates, {.style = {.dates = date_order::month_first}}).jobs.at(1).submit ==
        31 * 24h);
  CHECK(mentions(refusal_of(header + "26-03-04,1,1\n"), "--date-order"));
  CHECK(mentions(refusal_of(header + "0,\"1,500\",1\n"), "--decimal"));
  CHECK(mentions(refusal_of("submit;duration;gpus\n0;1.500;1\n"), "--decimal"));
  CHECK(mentions(refusal_of(header + "0,10:30,1\n"), "--map duration=duration:h or"));
  CHECK(mentions(refusal_of("submit,duration,gpus,time_limit\n0,3000,1,60\n"),
                 "--map time_limit=time_limit:m"));
  CHECK(mentions(refusal_of("submit,start,end,duration,gpus\n0,0,600,10,1\n"),
                 "--map duration=duration:m"));
  const std::string days = "submit,start,end,gpus\n46095.25,46095.5,46096,1\n";
  CHECK(mentions(refusal_of(days), "--map submit=submit:d"));
  CHECK(trace_in(days, {{{"submit", "submit:d"}}}).jobs.at(0).length == 12h);
}

TEST_CASE("csv: absurd values and sizes are errors") {
  const std::string header = plain_header;
  CHECK(mentions(refusal_of(header + "0,NaN,1\n"), "not a duration"));
  CHECK(mentions(refusal_of(header + "0,1e999,1\n"), "not a duration"));
  CHECK(mentions(refusal_of(header + "0,-5,1\n"), "negative"));
  CHECK(mentions(refusal_of(header + "0,1,inf\n"), "not a number"));
  CHECK(mentions(refusal_of(header + "0,1,99999999999999999999\n"), "over a million GPUs"));
  CHECK(mentions(refusal_of(header + "2026-03-04,1,1\n2062-03-04,1,1\n"), "over 10 years"));
  CHECK(mentions(refusal_of("start,end,gpus\n2026-03-04,2026-03-02,1\n"), "ends 2d before"));
  CHECK(mentions(refusal_of("submit,duration,gpus,gpus\n"), "twice"));
  CHECK(mentions(refusal_of("submit,duration,gpus" + std::string(10'000, ',')), "10,000 columns"));
  const std::string named = "submit,duration,gpus,account\n0,1,1,";
  CHECK(mentions(refusal_of(named + std::string(1025, 'a')), "over 1,024 bytes"));
  CHECK(mentions(refusal_of(named + replaced(std::string(17, 'a'), "a", "a/")), "over 16 levels"));
  CHECK(mentions(refusal_of(named + std::string(17U << 20U, 'a')), ":2: the line is over 16 MiB"));
}

TEST_CASE("csv: a time that never came is no time") {
  const std::string nothing = GENERATE(as<std::string>{}, "", "None", "NULL", "N/A", "0");
  CHECK(counts_of(trace_in("submit,start,end,gpus\n50," + nothing + ",70,1\n").table.left_out) ==
        "never_started 1");
  CHECK(counts_of(trace_in("submit,start,end,gpus\n2026-03-04,2026-03-05,1970-01-01 01:00,1\n")
                      .table.left_out) == "not_ended 1");
}

TEST_CASE("csv: a job list of allot's own keeps its columns, and others' lookalikes are not read") {
  const std::string own =
      "id,submit,duration,gpus,account,user,nodes,model,priority,min_runtime,estimate,resumable,"
      "observed_start,time_limit\n"
      "a,0,10,4,x/y,ada,2,B200|H100,2.5,0,20,false,5,30\nb,1,10,1,x/z,,,,,,,,,\n";
  CHECK(jobs_from(own) == own);
  CHECK(jobs_from("submit,duration,gpus,model,priority\n0,1,1,resnet,0\n") ==
        "id,submit,duration,gpus,account\nj1,0,1,1,default\n");
}

TEST_CASE("csv: ids become unique, and rows alike without ids are separate jobs") {
  CHECK(jobs_from("id,submit,duration,gpus\na,0,1,1\na#2,1,1,1\na,2,1,1\n,3,1,1\nj4,4,1,1\n") ==
        "id,submit,duration,gpus,account\na,0,1,1,default\na#2,1,1,1,default\na#3,2,1,1,default\n"
        "j4,3,1,1,default\nj4#2,4,1,1,default\n");
  CHECK(trace_in(std::string{plain_header} + "0,1,1\n0,1,1\n").jobs.size() == 2);
}

}  // namespace
}  // namespace allot::test
