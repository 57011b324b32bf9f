#include "crowded_site.hpp"
#include "support/random_trial.hpp"

namespace allot::test {
namespace {

TEST_CASE("a crowded site decides alike with no caches, and after snapshots") {
  const auto seed = GENERATE(range(std::uint64_t{1}, 1 + seeds(6)));
  CAPTURE(seed);
  CHECK(crowded::play(seed, 400) > 50);
}

}  // namespace
}  // namespace allot::test
