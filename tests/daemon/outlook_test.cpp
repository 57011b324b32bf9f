#include "daemon/outlook.hpp"

#include <ctime>

#include "support/catch.hpp"

namespace allot::test {
namespace {

using runtime::foresight;
using runtime::outlook;

/// Job `n` starts `n` minutes in, on the one GPU. Each decision takes a millisecond at least.
std::unique_ptr<runtime::any_scheduler> slow_queue(job_id waiting) {
  const auto dawdle = [] {
    for (const std::clock_t began = std::clock(); std::clock() - began < CLOCKS_PER_SEC / 1000;)
      continue;
    return std::vector<job_id>{};
  };
  runtime::config setup;
  setup.machines = cluster::uniform(1, 1);
  auto scheduler = runtime::open_scheduler("fifo", setup, {.expedited = dawdle});
  for (job_id id = 0; id <= waiting; ++id)
    REQUIRE(scheduler->submit({}, {.id = id, .estimate = 1min}));
  REQUIRE(scheduler->decide({}).size() == 1);
  return scheduler;
}

}  // namespace

TEST_CASE("a brief look at a long queue finds the first starts, and a bound for the others") {
  const auto scheduler = slow_queue(300);
  outlook brief{*scheduler, foresight::brief};
  const std::vector<waiting_job> lines = brief.waiting();
  REQUIRE(lines.size() == 300);
  REQUIRE(brief.not_before());
  for (const waiting_job& line : lines) {
    const instant start = 1min * line.job;
    CHECK(line.why == cause::capacity);
    CHECK(line.expected_start ==
          (start < brief.not_before() ? std::optional{start} : std::nullopt));
  }

  outlook of_last{*scheduler, foresight::brief};
  const explanation last = of_last.explain(300).value();
  CHECK((last.jobs_ahead == 299 && !last.expected_start));
  CHECK(of_last.not_before().value() < 300min);
}

TEST_CASE("a full look, or any at a short queue, finds every start") {
  for (const auto& [jobs, ahead] :
       {std::pair{job_id{300}, foresight::full}, std::pair{job_id{200}, foresight::brief}}) {
    const auto scheduler = slow_queue(jobs);
    outlook future{*scheduler, ahead};
    CHECK(future.waiting().back().expected_start == 1min * jobs);
    CHECK_FALSE(future.not_before());
  }
}

}  // namespace allot::test
