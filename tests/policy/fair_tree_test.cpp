#include <cstdlib>
#include <fstream>
#include <map>
#include <sstream>

#include "support/trial.hpp"

namespace allot::test {
namespace {

/// Gives each user of an `sshare -l -a -P` listing the same shares and use, queues one job for
/// each, and checks that they start in descending order of Slurm's FairShare.
void check_against(std::istream& listing) {
  trial run{1, 1};
  std::multimap<double, std::string, std::greater<>> expected;
  std::vector<std::string> path;
  std::string line;
  std::getline(listing, line);
  for (instant now{}; std::getline(listing, line);) {
    std::vector<std::string> fields;
    for (std::string_view rest = line; !rest.empty();)
      fields.emplace_back(detail::take_until(rest, '|'));
    const std::size_t depth = fields.at(0).find_first_not_of(' ');
    if (depth == 0) continue;
    path.resize(depth);
    const std::string name = fields[1].empty() ? fields[0].substr(depth) : fields[1];
    const std::string account = path.back().empty() ? name : path.back() + "/" + name;
    path.push_back(account);
    run.setup.options.budgets.lines.push_back({account, std::stod(fields.at(2))});
    if (fields[1].empty()) continue;
    const duration use = 1min * std::stoi(fields.at(4));
    run.add({.name = "use " + account,
             .submit = std::exchange(now, now + use + 1s),
             .length = use,
             .account = account});
    run.add(
        {.name = account, .submit = 100h, .length = 0s, .account = account, .min_runtime = 1ms});
    expected.emplace(std::stod(fields.at(7)), account);
  }
  run.run();
  REQUIRE(expected.size() > 3);
  auto next = run.done.runs.end() - std::ssize(expected);
  for (const auto& [fair_share, account] : expected)
    CHECK(run.load.jobs[next++->owner].name == account);
}

TEST_CASE("users rank level by level, as in Fair Tree") {
  // Worked by hand: lab has half the shares and a third of the use, so even its heaviest user goes
  // before the lightest of ops.
  std::istringstream listing{
      "Account|User|RawShares|NormShares|RawUsage|NormUsage|EffectvUsage|FairShare\n"
      "root||||90|||\n"
      " ops||1||60|||\n"
      "  ops|p|1||59|||0.25\n"
      "  ops|q|1||1|||0.5\n"
      " lab||1||30|||\n"
      "  lab|r|1||10|||0.75\n"
      "  lab|s|3||20|||1\n"};
  check_against(listing);
}

// Hidden, since it needs a listing from a real Slurm. `.ci/run` passes one where it has it.
TEST_CASE("users rank as in a real Slurm's listing", "[.sshare]") {
  const char* file = std::getenv("ALLOT_SSHARE");  // NOLINT(concurrency-mt-unsafe)
  REQUIRE(file != nullptr);
  std::ifstream listing{file};
  check_against(listing);
}

}  // namespace
}  // namespace allot::test
