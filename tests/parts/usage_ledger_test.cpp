#include <allot/parts/usage_ledger.hpp>

#include "support/random_trial.hpp"

namespace allot::test {
namespace {

constexpr account_id account{1};

TEST_CASE("a promise turns into use, and what is unspent comes back") {
  usage_ledger books;
  books.open(account, 1h, 2 * cost_scale, 4h);
  CHECK(books.used(account, 2h) == 2 * gpu_hour);
  CHECK(books.promised(account, 2h) == 6 * gpu_hour);
  books.end_promise(account, 3h, 2 * cost_scale, 2h);
  books.close(account, 3h, 2 * cost_scale);
  CHECK(books.used(account, 9h) == 4 * gpu_hour);
  CHECK(books.promised(account, 9h) == 0);
  CHECK(books.forgets_at(account, 9h, 2 * gpu_hour) == 2h + 168h);
}

TEST_CASE("use is the sum over the window, to within one step and never less") {
  const auto seed = GENERATE(range(std::uint64_t{0}, seeds(10)));
  detail::random dice{seed};
  usage_ledger books{168min};
  std::vector<std::int64_t> rate_in_second;
  const auto sum = [&](duration window) {
    const auto count = std::min<std::ptrdiff_t>(window / 1s, std::ssize(rate_in_second));
    return std::accumulate(rate_in_second.end() - count, rate_in_second.end(), gpu_time{0}) * 1000;
  };
  for (int change = 0; change < 100; ++change) {
    const std::int64_t rate = dice.below(5000);
    books.open(account, 1s * std::ssize(rate_in_second), rate - books.rate(account));
    rate_in_second.insert(rate_in_second.end(),
                          dice.below<std::size_t>(dice.chance(0.05) ? 20'000 : 500), rate);
    const gpu_time used = books.used(account, 1s * std::ssize(rate_in_second));
    REQUIRE(used >= sum(168min));
    REQUIRE(used <= sum(169min));
  }
}

}  // namespace
}  // namespace allot::test
