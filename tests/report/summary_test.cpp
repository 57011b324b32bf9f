#include "study/report/summary.hpp"

#include "study/report/ranking.hpp"
#include "support/catch.hpp"

namespace allot::test {
namespace {

using runtime::column_result;

column_result scoring(const std::string& policy, double fill, double delivered, double wait_s) {
  return {.policy = policy,
          .figures = {.jobs = 1, .fill = fill, .delivered = delivered, .wait_p90_s = wait_s}};
}

std::vector<std::string> headline_of(std::vector<column_result> columns) {
  return runtime::summary_of({.columns = std::move(columns)}).headline;
}

std::vector<std::size_t> best_in(const runtime::comparison& done, std::string_view key) {
  return runtime::best_at(runtime::talking_point{.key = key}.measure(), done);
}

TEST_CASE("the headline names gains and costs, the weightier first, and passes over noise") {
  CHECK(headline_of({{.policy = "new"}, {.policy = "fifo"}}).at(0) == "No job ran.");
  column_result own = scoring("new", 0.901, 0.9, 60);
  own.figures.preemptions = 12;
  CHECK(headline_of({own, scoring("fifo", 0.9, 0.5, 7200)}).at(0) ==
        "Against fifo, new raises owed GPU time delivered from 50.0% to 90.0% and cuts the "
        "90th-percentile wait from 2.0 h to 60 s; but it raises preemptions from 0 to 12.");
  CHECK(headline_of({own, scoring("fifo", 0.9, 1, 7200)}).at(0) ==
        "Against fifo, new cuts owed GPU time delivered from 100.0% to 90.0% and raises "
        "preemptions from 0 to 12; but it cuts the 90th-percentile wait from 2.0 h to 60 s.");
}

TEST_CASE("the headline measures against the strongest baseline, in any order of the columns") {
  std::vector columns{scoring("backfill", 0.8, 0.8, 600), scoring("fair-share", 0.95, 0.8, 600),
                      scoring("fair-tree", 0.7, 0.8, 6000), scoring("fifo", 0.9, 0.1, 9000),
                      scoring("horizon", 0.5, 0.5, 600)};
  do {
    REQUIRE(headline_of(columns).at(0) ==
            "Against backfill, the strongest baseline here, fair-share raises GPUs at work from "
            "80.0% to 95.0% (fifo: 90.0%).");
  } while (std::ranges::next_permutation(columns, {}, &column_result::policy).found);

  CHECK(headline_of({columns[3], columns[0]}).at(0).starts_with("Against fifo, backfill raises"));
}

TEST_CASE("a sweep's headline goes from its weakest setting to its best") {
  std::vector<column_result> columns;
  for (const auto& [grace, fill] : {std::pair{"1m", 0.8}, {"2m", 0.9}, {"5m", 0.7}}) {
    columns.push_back(scoring("fair-share", fill, 1, 0));
    columns.back().settings = {{"time_slice.grace", grace}};
  }
  CHECK(headline_of(columns).at(0) ==
        "Overall, grace=2m does best. Going from grace=5m to grace=2m, fair-share raises GPUs at "
        "work from 70.0% to 90.0%.");
}

TEST_CASE("neither a what-if nor jobs that were really cancelled win a comparison") {
  runtime::comparison done{.columns = {scoring("fair-share", 0.8, 1, 0),
                                       scoring("fair-share", 0.99, 1, 0),
                                       scoring("fifo", 0.9, 1, 0), scoring("observed", 0.8, 1, 0)}};
  for (column_result& column : done.columns) column.figures.completed = 100;
  done.columns[1].all_checkpoint = true;
  done.columns[3].knows = runtime::knowledge::capacity;
  done.columns[3].outcomes = {runtime::job_outcome::cancelled};
  done.columns[3].figures.completed = 50;
  CHECK(runtime::summary_of(done).headline ==
        std::vector<std::string>{
            "Against fifo, fair-share cuts GPUs at work from 90.0% to 80.0%.",
            "Against what really happened, fair-share changes little.",
            "If all jobs checkpointed, fair-share raises GPUs at work from 80.0% to 99.0%."});
  CHECK(best_in(done, "fill") == std::vector<std::size_t>{2});
  CHECK(best_in(done, "completed").empty());
}

TEST_CASE("a policy is not credited with what any replay gains over what really happened") {
  std::vector columns{scoring("fair-share", 1, 1, 0), scoring("fifo", 0.9, 1, 0),
                      scoring("observed", 0.2, 1, 0)};
  column_result& observed = columns.back();
  observed.knows = runtime::knowledge::capacity;
  CHECK(headline_of(columns).at(1) ==
        "Against what really happened, fair-share raises GPUs at work from 20.0% to 100.0% "
        "(fifo: 90.0%).");

  SECTION("nor with the jobs that have no real start") {
    columns[0].figures.completed = columns[1].figures.completed = 100;
    columns[0].figures.value = columns[1].figures.value = 100;
    observed.figures.fill = 1;
    observed.work = {.left_out = {.jobs = 3}, .left_out_digest = 1};
    CHECK(headline_of(columns).at(1) ==
          "Against what really happened, which has no start for 3 jobs, fair-share changes "
          "little.");
  }
  SECTION("nor with other days") {
    observed.work.until = std::chrono::hours{24};
    CHECK(headline_of(columns).size() == 1);
  }
}

TEST_CASE("a comparison says that kills shorten the waits of others") {
  runtime::comparison done{.columns = {scoring("fair-share", 1, 1, 0), scoring("fifo", 1, 1, 600)}};
  CHECK(runtime::caveats(done).empty());
  done.columns[0].figures.killed = 2;
  CHECK(runtime::caveats(done).at(0).starts_with("A killed job is not submitted again"));
}

}  // namespace
}  // namespace allot::test
