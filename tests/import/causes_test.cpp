#include "import/importing.hpp"
#include "study/import/rates.hpp"
#include "support/shell.hpp"

namespace allot::test {
namespace {

using namespace allot::runtime;

std::string refusal_as_rates(std::string_view text) {
  return message_of<input_error>([&] { static_cast<void>(read_rates(text, "rates.txt", {}, {})); });
}

std::string refusal_as_job_list(const std::string& text) {
  shell user;
  user.write("scenario.toml", "[[nodes]]\ngpus = 8\n[workload]\njobs = \"jobs.csv\"\n");
  user.write("jobs.csv", text);
  CHECK(user.allot("simulate .") == 2);
  return user.err;
}

TEST_CASE("an export with no header is told so, whatever its fields hold") {
  const std::string text = GENERATE(
      as<std::string>{}, "7|nlp|ada|01:00:00|COMPLETED|billing=1,cpu=1,gres/gpu=1,mem=4G,node=1\n",
      "7|nlp|user|2026-03-04T08:00:00|01:00:00|cpu=1,gres/gpu=1\n8|nlp|ada|||\n",
      "7      nlp   2026-03-04T08:00:00   01:00:00  billing=1,cpu=1,gres/gpu=1\n",
      "first,nlp,ada,60\n", "0;60;1\n");
  CAPTURE(text);
  CHECK(mentions(refusal_of(text), ":1: there is no header"));
  CHECK(mentions(refusal_of(text, {{{"gpus", "AllocTRES"}}}), ":1: there is no header"));
  CHECK(mentions(refusal_as_rates(text), ":1: there is no header"));
}

TEST_CASE("a log of PBS is told so") {
  const std::string text =
      GENERATE(as<std::string>{},
               "03/14/2026 10:00:00;Q;12.head;queue=gpu\n"
               "03/14/2026 11:00:00;E;12.head;user=ada start=1773482400 Resource_List.ngpus=2\n",
               "Job Id: 12.head\n    Job_Name = train\n    Resource_List.ngpus = 2\n");
  CHECK(mentions(refusal_of(text), ":1: this is a log of PBS"));
  CHECK(mentions(refusal_of(text, {{{"gpus", "ngpus"}}}), ":1: this is a log of PBS"));
  CHECK(mentions(refusal_as_job_list(text), ":1: this is a log of PBS"));
}

TEST_CASE("spaces as the delimiter are told so") {
  const std::string cause = ":1: spaces divide the columns";
  CHECK(mentions(refusal_of("id submit duration gpus\na 0 60 1\n"), cause));
  CHECK(mentions(refusal_of("created  took  cards\n0        60    1\n"), cause));
  CHECK(mentions(refusal_of("JobID Submit Elapsed AllocTRES\n"
                            "7 2026-03-04T08:00:00 01:00:00 billing=1,cpu=1,gres/gpu=1\n"),
                 cause));
  CHECK(mentions(refusal_as_rates("time rate\n0 1\n60 2\n"), cause));
  CHECK(mentions(refusal_as_job_list("id submit duration gpus\na 0 60 1\n"), cause));
  CHECK(mentions(refusal_of("Jobs by user and account\nsubmit,took,cards\n0,9,1\n"),
                 "--map duration=took"));
}

TEST_CASE("a row of sums with empty cells is told so") {
  const std::string label = GENERATE(as<std::string>{}, "Total", "Grand total:", "SUM");
  const std::string cause = ":3: the row \"" + label + "\" seems to hold sums; remove it";
  const std::string jobs = "id,submit,duration,gpus\na,0,60,1\n" + label + ",,60,1\n";
  CHECK(mentions(refusal_as_job_list(jobs), cause));
  CHECK(mentions(refusal_of("submit,duration,gpus\n0,60,1\n" + label + ",,1\n"), cause));
  CHECK(mentions(refusal_as_rates("time,rate\n0,1\n" + label + ",\n"), cause));
  CHECK(mentions(refusal_as_rates("service,time,rate\na,0,1\n" + label + ",,1\n"), cause));
  CHECK(counts_of(trace_in(jobs).table.left_out) == "sums 1");
}

}  // namespace
}  // namespace allot::test
