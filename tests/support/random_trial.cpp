#include "support/random_trial.hpp"

#include <allot/testing/detail/random_scenario.hpp>
#include <cstdlib>

namespace allot::test {

std::uint64_t seeds(std::uint64_t usual) {
  const char* effort = std::getenv("ALLOT_TEST_EFFORT");  // NOLINT(concurrency-mt-unsafe)
  return usual * (effort != nullptr ? std::stoull(effort) : 1);
}

cluster random_cluster(detail::random& dice) { return testing::detail::random_cluster(dice); }

trial random_trial(std::uint64_t seed) {
  const testing::detail::random_scenario<runtime::fields> given{seed};
  trial made{given.machines};
  made.setup.options = given.options;
  made.setup.planner.effort = 30;
  made.load = given.load;
  return made;
}

}  // namespace allot::test
