#include "formats/workload_csv.hpp"
#include "support/catch.hpp"
#include "support/scratch.hpp"

namespace allot::test {
namespace {

using namespace allot::runtime;

job_list jobs_in(std::string_view text, conventions style = {}) {
  const scratch files;
  files.write("jobs.csv", text);
  std::vector<std::string> notes;
  return read_jobs(files.folder() / "jobs.csv", style, notes);
}

std::string error_in(std::string_view text) {
  return message_of<input_error>([&] { jobs_in(text); });
}

std::string utf16(std::string_view latin1) {
  std::string wide = "\xFF\xFE";
  for (const char letter : latin1) wide.append({letter, '\0'});
  return wide;
}

TEST_CASE("a job list reads the same however it was saved") {
  const std::string text = GENERATE(
      as<std::string>{}, "id,submit,duration,gpus,priority\ncafé,90,1500,2,1.5\n",
      "\xEF\xBB\xBFid,submit,duration,gpus,priority\r\ncafé,1m30s,25m,2,1.5\r\n",
      "id;submit;duration;gpus;priority\rcaf\xE9;90;1.500;2;1,5",
      "sep=;\nid;submit;duration;gpus;priority\ncafé;00:01:30;0-00:25:00;2,0;1,5\n;;;;\n",
      "Jobs of March\n\n GPUs \tID\tPriority\tDuration\tSubmit\tNotes\n2\tcafé\t1.5\t25 "
      "min\t90\t\"a\nb\"\n",
      "\"id\",\"submit\",\"duration\",\"gpus\",\"priority\",\n\"café\", 90 ,\"1,500\",2,1.5,\n",
      utf16("id\tsubmit\tduration\tgpus\tpriority\r\ncaf\xE9\t90\t1500\t2\t1.5\r\n"));
  CAPTURE(text);
  const job_list list = jobs_in(text);
  REQUIRE(list.jobs.size() == 1);
  const runtime::task& job = list.jobs[0];
  CHECK(job.name == "café");
  CHECK((job.submit == 90s && job.length == 25min && job.request.gpus == 2));
  CHECK(near(job.request.priority, 1.5));
}

TEST_CASE("optional columns have defaults, and interactive jobs are never resumable") {
  const job_list list = jobs_in(
      "id,submit,duration,gpus,account,Min Runtime,resumable,kind\n"
      "a,0,1,1,,,,\nb,0,1,1,x/y,0,FALSE,training\nc,0,1,1,x,,yes,interactive\n");
  CHECK((list.jobs[0].request.account == "default" && list.jobs[0].request.resumable));
  CHECK_FALSE(list.jobs[0].request.min_runtime);
  CHECK((list.jobs[1].request.min_runtime == 0s && !list.jobs[1].request.resumable));
  CHECK_FALSE(list.jobs[2].request.resumable);
}

TEST_CASE("where submit is a date, the earliest is time 0") {
  const auto later = [](const std::string& first, const std::string& second,
                        conventions style = {}) {
    return jobs_in("id,submit,duration,gpus\na," + first + ",1,1\nb," + second + ",1,1\n", style)
        .jobs[0]
        .submit;
  };
  CHECK(later("2026-03-01 00:00:01.5", "2026-02-28") == 24h + 1500ms);
  CHECK(later("2026-03-01T12:00:00Z", "2026-03-01T12:00:00+02:00") == 2h);
  CHECK(later("03/13/2026 1:30 PM", "03/04/2026 12:00 AM") == 9 * 24h + 13h + 30min);
  CHECK(later("03/04/2026", "03/03/2026", {.dates = date_order::day_first}) == 31 * 24h);
  CHECK(later("04.03.2026 08:00", "03.03.2026 08:00") == 24h);
}

TEST_CASE("a wrong job list names the line, the cause and the fix") {
  const std::string header = "id,submit,duration,gpus\n";
  CHECK(mentions(error_in(""), "jobs.csv:1: there is no header"));
  CHECK(mentions(error_in("id,submit,duration,gpu\n"), "did you mean \"gpus\"?"));
  CHECK(mentions(error_in("id,submit,duration,gpus,priorty\n"), "did you mean \"priority\"?"));
  CHECK(mentions(error_in("id,submit,gpus\n"), "the column \"duration\" is missing"));
  CHECK(mentions(error_in("id,submit,duration,gpus,GPUs\n"), "twice"));
  CHECK(mentions(error_in(header + "\n\"a\nb\",0,1,1\nc,0,soon,1\n"),
                 "jobs.csv:5: duration: \"soon\" is not a"));
  CHECK(mentions(error_in(header + "a,0,1,1\na,0,1,1\n"), ":3: the id \"a\" is also on line 2"));
  CHECK(mentions(error_in(header + "a,0,1\n"), ":2: gpus: it is empty"));
  CHECK(mentions(error_in(header + "a,0,1,5,1\n"), "has 5 fields"));
  CHECK(mentions(error_in(header + "\"a,0,1,1\nb,0,1,1\n"), ":2: a quote opens here"));
  CHECK(mentions(error_in(header + "a,0,1,0\n"), "at least 1 GPU"));
  CHECK(mentions(error_in(header + "a,0,1,0.5\n"), "not a whole number"));
  CHECK(mentions(error_in(header + "a,-5,1,1\n"), "negative"));
  CHECK(mentions(error_in(header + "a,0,nan,1\n"), "not a duration"));
  CHECK(mentions(error_in(header + "a,0,1e30,1\n"), "over 100 years"));
  CHECK(mentions(error_in(header + "a,2026-02-30,1,1\n"), "not a date"));
  CHECK(mentions(error_in(std::string{"PK\x03\x04"}), "workbook"));
}

TEST_CASE("what is ambiguous is an error that says how to settle it") {
  const std::string header = "id,submit,duration,gpus\n";
  CHECK(mentions(error_in(header + "a,03/04/2026,1,1\n"), "date_order"));
  CHECK(mentions(error_in(header + "a,0,\"1,500\",1\n"), "set decimal"));
  CHECK(mentions(error_in(header + "a,0,10:30,1\n"), "hours or minutes"));
  CHECK(mentions(error_in(header + "a,0,1,1\nb,2026-01-01,1,1\n"), "write them all alike"));
  CHECK(jobs_in(header + "a,0,\"1,500\",1\n", {.decimal = decimal_mark::comma}).jobs[0].length ==
        1500ms);
}

TEST_CASE("likely slips that are valid get a note") {
  const scratch files;
  files.write("jobs.csv",
              "id,submit,duration,gpus,account,disk\na,46095.5,1,1,lab,4\nb,46096,1,1,Lab,4\n");
  std::vector<std::string> notes;
  CHECK(read_jobs(files.folder() / "jobs.csv", {}, notes).jobs.size() == 2);
  REQUIRE(notes.size() == 3);
  CHECK(mentions(notes[0], "the column \"disk\" is not read"));
  CHECK(mentions(notes[1], "day numbers"));
  CHECK(mentions(notes[2], ":3: \"Lab\" and \"lab\" are different accounts"));
}

TEST_CASE("a job list tells when jobs really began, and which are only assumed to checkpoint") {
  const std::string header = "id,submit,duration,gpus,observed_start,resumable,kind\n";
  const job_list list = jobs_in(header +
                                "a,2026-03-02,1,1,2026-03-03,,training\nb,2026-03-01,1,1,,yes,\n"
                                "c,2026-03-01,1,1,,,interactive\n");
  CHECK((list.observed_starts.at(0) == 48h && !list.observed_starts.at(1)));
  CHECK(list.resumable_stated == std::vector{false, true, true});
  CHECK(mentions(error_in(header + "a,5,1,1,4\n"), "observed_start: it is before submit"));
}

TEST_CASE("other columns can become each job's own fields") {
  const scratch files;
  files.write("jobs.csv", "id,Due Date,submit,duration,gpus\na,7.5,0,1,1\nb,,0,1,1\n");
  std::vector<std::string> notes;
  const job_list list = read_jobs(files.folder() / "jobs.csv", {}, notes, other_columns::kept);
  CHECK(list.jobs.at(0).request.data.number("due_date") == 7.5);
  CHECK((list.jobs.at(1).request.data.values.empty() && notes.empty()));
}

TEST_CASE("names stay text in a spreadsheet") {
  CHECK(csv_field("plain") == "plain");
  CHECK(csv_field("a,\"b\"") == "\"a,\"\"b\"\"\"");
  CHECK(csv_field("=1+1") == "'=1+1");
  CHECK(csv_field("a;=1") == "\"a;=1\"");
  const std::string name = GENERATE(as<std::string>{}, "=1+1", "'=1", "''@a", "'a", "-,\"", "'");
  CHECK(jobs_in("id,submit,duration,gpus\n" + csv_field(name) + ",0,1,1").jobs.at(0).name == name);
}

}  // namespace
}  // namespace allot::test
