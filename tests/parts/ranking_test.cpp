#include <algorithm>
#include <allot/parts/ranking.hpp>

#include "support/random_trial.hpp"

namespace allot::test {
namespace {

TEST_CASE("accounts are ordered by the keys along their paths") {
  const auto seed = GENERATE(range(std::uint64_t{0}, seeds(10)));
  detail::random dice{seed};
  ranking<int> ranks;
  std::vector<std::vector<account_id>> paths(1);
  for (std::size_t id = 1; id < 25; ++id) {
    const std::size_t parent = dice.below(id);
    ranks.add(static_cast<account_id>(id), static_cast<account_id>(parent));
    paths.push_back(paths[parent]);
    paths.back().push_back(static_cast<account_id>(id));
  }
  for (int change = 0; change < 100; ++change)
    ranks.set(static_cast<account_id>(1 + dice.below(24)), dice.below(4));
  for (const auto& left : std::span{paths}.subspan(1)) {
    for (const auto& right : std::span{paths}.subspan(1)) {
      const auto [one, other] = std::mismatch(left.begin(), left.end(), right.begin(), right.end());
      const bool expected = one != left.end() && other != right.end() &&
                            std::pair{ranks.key(*one), *one} < std::pair{ranks.key(*other), *other};
      REQUIRE(ranks.before(left.back(), right.back()) == expected);
    }
  }
}

TEST_CASE("positions stay true when an account leaps over hundreds of siblings") {
  detail::random dice{1};
  ranking<int> ranks;
  for (std::uint32_t id = 1; id <= 300; ++id)
    ranks.add(account_id{id}, account_id::root, dice.below(100));
  for (int change = 0; change < 50; ++change) {
    ranks.set(account_id{1 + dice.below(300U)}, dice.below(100));
    const std::span<const account_id> order = ranks.children(account_id::root);
    REQUIRE(std::ranges::is_sorted(order, {}, [&](account_id id) {
      return std::pair{ranks.key(id), id};
    }));
    REQUIRE(
        std::ranges::all_of(order, [&](account_id id) { return order[ranks.position(id)] == id; }));
  }
}

}  // namespace
}  // namespace allot::test
