#include <set>

#include "node/scripts.hpp"

namespace allot::test {

TEST_CASE("each job of a long queue has its expected start or a true bound, and --full has all") {
  test_daemon node{one_gpu()};
  node.submit(until_file("never"), {"--array", "1-2000", "--time-limit", "1h"});
  static_cast<void>(node.await_line("never.pid"));
  const nlohmann::json brief = node.allot({"queue", "--json"}).json().at("jobs");
  const nlohmann::json full = node.allot({"queue", "--json", "--full"}).json().at("jobs");
  REQUIRE((brief.size() == 2000 && full.size() == 2000));
  const auto agrees = [](const nlohmann::json& told, const nlohmann::json& whole) {
    const nlohmann::json& start = whole.at("expected_start_s");
    if (!start.is_number() || !whole.at("not_before_s").is_null()) return false;
    if (told.at("not_before_s").is_null()) return told.at("expected_start_s") == start;
    return told.at("expected_start_s").is_null() && told.at("not_before_s") <= start;
  };
  CHECK(std::equal(brief.begin() + 1, brief.end(), full.begin() + 1, agrees));
  for (const char* command : {"why", "show"}) {
    CHECK(agrees(node.allot({command, "2000", "--json"}).json(), full.back()));
    CHECK(node.allot({command, "2000", "--json", "--full"}).json().at("expected_start_s") ==
          full.back().at("expected_start_s"));
  }
  const reply table = node.allot({"queue", "--expand"});
  const bool is_cut_short = table.out.find("not within") != std::string::npos;
  CHECK(is_cut_short == (table.err.find("--full") != std::string::npos));
}

TEST_CASE("reads of many records miss no job, though jobs end meanwhile") {
  test_daemon node;
  constexpr std::size_t count = 200;
  node.submit("true", {"--array", "1-200", "--min-runtime", "0", "--account", "lab"});
  REQUIRE(eventually([&] {
    const nlohmann::json jobs = node.queue().at("jobs");
    std::set<int> ids;
    for (const nlohmann::json& job : jobs) ids.insert(job.at("id").get<int>());
    REQUIRE((jobs.size() == count && ids.size() == count));
    return std::ranges::all_of(jobs,
                               [](const auto& job) { return job.at("state") == "completed"; });
  }));
  CHECK(node.allot({"history", "--json"}).json().at("jobs").size() == count);
  const nlohmann::json total =
      node.allot({"history", "--by", "account", "--json"}).json().at("accounts").at(0);
  CHECK(total.at("jobs") == count);
  const nlohmann::json usage = node.allot({"usage", "--json"}).json().at("accounts").at(0);
  CHECK(near(usage.at("unfunded_gpu_hours").get<double>(), total.at("gpu_hours").get<double>(),
             2e-6));
}

}  // namespace allot::test
