#include <allot/policy/detail/service_needs.hpp>

#include "support/random_trial.hpp"

namespace allot::test {
namespace {

TEST_CASE("a search for the forecast's next rise passes over none") {
  const auto seed = GENERATE(range(std::uint64_t{0}, seeds(6)));
  detail::random dice{seed};
  const service options{.name = "chat", .gpus_per_replica = 1 + dice.below(4)};
  const bool rests = dice.chance(0.5);
  detail::demand_watch seen;
  int rises = 0;
  for (instant now{}; now < 12 * 24h; now += 20min) {
    const int usual = rests && now / 24h % 7 > 4 ? 5 : static_cast<int>(now / 1h % 24) * 4;
    seen.record(now, usual + dice.below(6));
    if (!dice.chance(0.02)) continue;
    const detail::service_needs needs{options, seen, now};
    const instant until = now + 8 * 24h;
    int have = needs.possible(now);
    instant next = needs.next_rise(now, until, have);
    for (instant time = needs.next_change(now); time <= until; time = needs.next_change(time)) {
      if (needs.possible(time) > have) {
        REQUIRE(next == time);
        have = needs.possible(time);
        ++rises;
      }
      if (next == time) next = needs.next_rise(time, until, have);
    }
  }
  CHECK(rises > 0);
}

}  // namespace
}  // namespace allot::test
