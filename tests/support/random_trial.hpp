#pragma once

#include <allot/detail/random.hpp>

#include "support/trial.hpp"

namespace allot::test {

/// How many seeds a property test tries: `usual`, times `ALLOT_TEST_EFFORT` if that is set.
[[nodiscard]] std::uint64_t seeds(std::uint64_t usual);

/// Nodes of mixed sizes, models, costs, groups and boundaries.
[[nodiscard]] cluster random_cluster(detail::random& dice);

/// A random cluster, tree of budgets, contract, jobs, services and faults, for three days. Every
/// node that goes out comes back.
[[nodiscard]] trial random_trial(std::uint64_t seed);

}  // namespace allot::test
