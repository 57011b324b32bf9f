#include <nlohmann/json.hpp>

#include "formats/workload_csv.hpp"
#include "support/catch.hpp"
#include "support/shell.hpp"

namespace allot::test {
namespace {

/// `rows` give only `cpus;memory_gib`.
struct amounts_read {
  explicit amounts_read(const std::vector<std::string>& rows) {
    std::string text = "id;submit;duration;gpus;CPUs;Memory GiB\n";
    for (std::size_t at = 0; at < rows.size(); ++at)
      text += std::to_string(at) + ";0;1;2;" + rows[at] + "\n";
    const scratch files;
    files.write("jobs.csv", text);
    for (const runtime::task& job :
         runtime::read_jobs(files.folder() / "jobs.csv", {}, notes, runtime::other_columns::kept)
             .jobs) {
      jobs.push_back(job.request);
    }
  }

  std::vector<std::string> notes;
  std::vector<job<runtime::fields>> jobs;
};

TEST_CASE("CPUs and memory are fractions with either decimal mark, or are left out") {
  const auto [row, cpus, memory] = GENERATE(table<std::string, double, double>({
      {"8;64", 8, 64},
      {"0.5;1.125", 0.5, 1.125},
      {"0,5;1,125", 0.5, 1.125},
      {"0,5;1.024", 0.5, 1024},
      {";", 0, 0},
      {"N/A;null", 0, 0},
  }));
  CAPTURE(row);
  const amounts_read list{{row}};
  CHECK(list.jobs.at(0).cpus == cpus);
  CHECK(list.jobs.at(0).memory_gib == memory);
  CHECK(list.notes.empty());
}

TEST_CASE("an amount that cannot be read is noted at its line, and the list still loads") {
  const auto [row, note] = GENERATE(table<std::string, std::string>({
      {"xeon;1", R"(jobs.csv:3: cpus: "xeon" is not a number. The job gets none)"},
      {"1;32G", R"(jobs.csv:3: memory_gib: "32G" is not a number)"},
      {"-4;1", R"(jobs.csv:3: cpus: "-4" is negative)"},
      {"1;68719476736", R"(jobs.csv:3: memory_gib: "68719476736" is too large)"},
      {"1;1,024", "could have a decimal comma or a thousands separator; set decimal"},
      {"1;1.024", "could have a decimal point or a thousands separator; set decimal"},
  }));
  const amounts_read list{{"2;3", row}};
  REQUIRE(list.notes.size() == 1);
  CHECK(mentions(list.notes[0], note));
  CHECK(list.jobs.at(0).cpus + list.jobs.at(0).memory_gib == 5);
  CHECK(list.jobs.at(1).cpus + list.jobs.at(1).memory_gib == 1);
}

TEST_CASE("CPUs and memory stay among a job's fields, as written") {
  const amounts_read list{{"0.5;64", "0-3;"}};
  CHECK(list.jobs.at(0).data.number("cpus") == 0.5);
  CHECK(list.jobs.at(0).data.number("memory_gib") == 64);
  CHECK(list.jobs.at(1).data.text("cpus") == "0-3");
}

struct two_hungry_jobs : shell {
  explicit two_hungry_jobs(const std::string& node_keys) {
    write("scenario.toml",
          "[[nodes]]\ngpus = 4\n" + node_keys + "\n[workload]\njobs = \"jobs.csv\"\n");
    write("jobs.csv", "id,submit,duration,gpus,cpus,memory_gib\na,0,1h,1,6.5,8\nb,0,1h,1,2,8\n");
  }
};

TEST_CASE("a job waits for CPUs, and a resource that no node gives is noted") {
  two_hungry_jobs user{"cpus = 8"};
  REQUIRE(user.allot("simulate . --why b --json") == 0);
  const auto why = nlohmann::json::parse(user.out);
  CHECK((why["cause"] == "resources" && why["expected_start_s"] == 3600));
  CHECK(why["fits_nowhere"] == false);
  CHECK(mentions(user.err, "jobs ask for memory_gib, but no node gives any"));
  CHECK(!mentions(user.err, "ask for cpus"));
}

TEST_CASE("a node's CPUs or memory that cannot work are reported at their line") {
  two_hungry_jobs user{GENERATE("cpus = -1", "memory_gib = 1e12", "memory_gib = \"64G\"")};
  CHECK(user.allot("simulate .") == 2);
  CHECK(mentions(user.err, "scenario.toml:3: "));
}

}  // namespace
}  // namespace allot::test
