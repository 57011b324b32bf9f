#include <allot/presets/baselines.hpp>
#include <allot/presets/fair_horizon.hpp>
#include <allot/presets/fair_share.hpp>
#include <allot/testing/conformance.hpp>

#include "support/random_trial.hpp"

namespace allot::test {
namespace {

using testing::check_conformance;

enum class flaw { none, too_wide_a_scope, forgetful_snapshot, no_retry_at, refuses_everything };

/// Makes each eleventh submission wait a while, to cover gates that speak for one job only.
struct moody {
  using roles = allot::roles<role::gate, role::guarantor, role::observer<event::submitted>>;
  static constexpr snapshot_section section{"moody"};

  test::flaw flaw = flaw::none;
  bool acts = true;

  struct state {
    std::vector<job_id> delayed;
    int submissions = 0;
    bool forgets = false;

    void persist(auto& archive) {
      archive(forgets, delayed);
      if (!forgets) archive(submissions);
    }
  };

  void observe(const event::submitted& what, state& own, const auto& /*view*/) const {
    own.forgets = flaw == flaw::forgetful_snapshot;
    if (own.submissions++ % 11 == 0 && acts) own.delayed.push_back(what.job.id);
  }

  [[nodiscard]] bool honours_claim(const facts& /*view*/, const job_record& /*job*/) const {
    return !acts;
  }

  std::optional<refusal> refuse(const auto& view, const job_record& job) const {
    if (flaw == flaw::refuses_everything) return refusal{.rule = "never"};
    const std::vector<job_id>& delayed = state_of<moody>(view).delayed;
    const instant opens = job.since + 50min;
    if (job.attempts > 0 || view.now() >= opens ||
        std::count(delayed.begin(), delayed.end(), job.id) == 0) {
      return std::nullopt;
    }
    return refusal{.rule = "not yet",
                   .retry_at = flaw == flaw::no_retry_at ? never : opens,
                   .covers = flaw == flaw::too_wide_a_scope ? scope::shape : scope::job};
  }
};

std::string fair_share_with(flaw wrong, std::uint64_t count) {
  const auto recipe = [wrong](const presets::options& given) {
    return bundle{presets::fair_share(given), moody{wrong}};
  };
  return check_conformance(recipe, {.seeds = count}).message;
}

/// The gate does nothing here. It is listed so that one composition serves the whole file.
constexpr auto plain_fair_share = [](const presets::options& given) {
  return bundle{presets::fair_share(given), moody{.acts = false}};
};

TEST_CASE("fair-share conforms") { CHECK(is_blank(fair_share_with(flaw::none, seeds(20)))); }

TEST_CASE("fair-share conforms with CPUs, changes and bookings") {
  CHECK(is_blank(
      check_conformance(plain_fair_share, {.seeds = seeds(12), .all_events = true}).message));
}

TEST_CASE("every promise is put to the test, and none is broken") {
  using namespace testing::detail;
  findings found;
  const decorator<no_data> plain;
  auto recipe = plain_fair_share;
  promise_check<no_data, decltype(recipe)> check{recipe, plain, true, found, true};
  for (std::uint64_t seed = 1; seed <= seeds(32); ++seed) check.play(seed);
  CHECK(is_blank(found.first_failure()));
  for (std::size_t at = 0; at < promise_texts.size(); ++at) {
    CAPTURE(promise_texts.at(at));
    CHECK(found[static_cast<promise>(at)].applied > 0);
    CHECK(is_blank(found[static_cast<promise>(at)].first_failure));
  }
}

TEST_CASE("the check allows a kill that keeps a promised latest start") {
  // In each of these, a block that needs no kill clears soon, but after the promise.
  const std::uint64_t seed = GENERATE(3038U, 5550U, 6197U);
  CHECK(
      is_blank(check_conformance(plain_fair_share, {.first_seed = seed, .seeds = 1, .strict = true})
                   .message));
}

TEST_CASE("the check finds a refusal that covers too much") {
  CHECK(mentions(fair_share_with(flaw::too_wide_a_scope, 200), "without the queue's caches"));
}

TEST_CASE("the check finds a state that is not all saved") {
  CHECK(mentions(fair_share_with(flaw::forgetful_snapshot, 200), "after a snapshot"));
}

TEST_CASE("the check finds a gate that lacks its retry_at, and one that refuses everything") {
  CHECK(mentions(fair_share_with(flaw::no_retry_at, 20), "Its retry_at is missing"));
  CHECK(mentions(fair_share_with(flaw::refuses_everything, 1), "\"never\" refuses everything"));
}

TEST_CASE("the check takes an invariant of the user's own") {
  const auto verdict = [](std::size_t most) {
    const auto few_at_once = [most](const facts& /*view*/, std::span<const decision> decisions) {
      return decisions.size() <= most ? status{} : status{error_code::refused, "too many at once"};
    };
    return check_conformance(plain_fair_share, {.seeds = 1}, few_at_once).message;
  };
  CHECK(is_blank(verdict(1000)));
  CHECK(mentions(verdict(0), "your invariant fails: too many at once"));
}

TEST_CASE("priority, with its backfill, conforms") {
  const bool all_events = GENERATE(false, true);
  CHECK(is_blank(
      check_conformance(presets::priority, {.seeds = seeds(6), .all_events = all_events}).message));
}

TEST_CASE("fair-horizon conforms, and gives a funded run no notice") {
  const bool all_events = GENERATE(false, true);
  const auto recipe = [](const presets::options& given) {
    return presets::fair_horizon(given, horizon<>{.length = 4h, .effort = 30, .depth = 8});
  };
  const auto spares_funded_runs = [](const facts& /*view*/, std::span<const decision> decisions) {
    const bool harms = std::ranges::any_of(decisions, [](const decision& next) {
      return next.what == action::preempt && next.funded && !next.is_replica() &&
             next.why != cause::failure && next.why != cause::cancelled;
    });
    return harms ? status{error_code::refused, "a funded run has notice"} : status{};
  };
  CHECK(is_blank(
      check_conformance(recipe, {.seeds = seeds(3), .all_events = all_events}, spares_funded_runs)
          .message));
}

TEST_CASE("horizon conforms") {
  const bool all_events = GENERATE(false, true);
  const auto recipe = [](const presets::options& given) {
    return presets::horizon(given, horizon<>{.length = 4h, .effort = 30, .depth = 8});
  };
  CHECK(is_blank(check_conformance(recipe, {.seeds = seeds(2), .all_events = all_events}).message));
}

}  // namespace
}  // namespace allot::test
