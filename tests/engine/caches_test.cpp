#include "support/by_hand.hpp"

/// What the engine and the services keep between decisions must not outlive its truth.
namespace allot::test {
namespace {

enum class mishap { none, placer_throws, filter_throws, gate_shuts };

struct unreliable {
  using roles = allot::roles<role::placer, role::filter, role::gate>;

  mishap* next = nullptr;

  void throw_once(mishap which) const {
    if (*next != which) return;
    *next = mishap::none;
    throw std::runtime_error{"a hook failed"};
  }

  bool place(const facts& /*view*/, const gpu_pool& /*pool*/, const footprint& /*size*/,
             block& /*found*/) const {
    throw_once(mishap::placer_throws);
    return false;
  }

  [[nodiscard]] bool allows(const facts& /*view*/, const job_record& /*job*/,
                            node_id /*node*/) const {
    throw_once(mishap::filter_throws);
    return true;
  }

  [[nodiscard]] std::optional<refusal> refuse(const facts& /*view*/,
                                              const job_record& /*job*/) const {
    return *next == mishap::gate_shuts ? std::optional{refusal{.rule = "shut"}} : std::nullopt;
  }
};

auto with_mishaps(int nodes, mishap& next, const presets::options& options = {}) {
  return make_scheduler(cluster::uniform(nodes, 8), unreliable{&next},
                        presets::fair_share(options));
}

int count(std::span<const decision> made, action what) {
  return static_cast<int>(std::ranges::count(made, what, &decision::what));
}

TEST_CASE("a job that had no block starts once the placer's options give it one") {
  auto scheduler = on_nodes(3, {.placement = {.adjacent_nodes = true}});
  REQUIRE(scheduler.submit(0s, {.id = 1, .gpus = 16}));
  REQUIRE(scheduler.drain(0s, 1));
  REQUIRE(scheduler.decide(0s).empty());
  scheduler.reconfigure(1min, contiguous{});
  CHECK(count(scheduler.decide(1min), action::start) == 1);
}

TEST_CASE("a service that is short takes another's replica as soon as that is spare") {
  auto scheduler = on_nodes(1, {.realtime = {{{.name = "a", .warmup = 10min, .headroom = 0},
                                              {.name = "b", .warmup = 10min, .headroom = 0}}}});
  REQUIRE(scheduler.demand(0s, "b", 8));
  REQUIRE(count(scheduler.decide(0s), action::start) == 8);
  REQUIRE(scheduler.demand(31min, "a", 1));
  REQUIRE(scheduler.decide(31min).empty());
  REQUIRE(scheduler.demand(36min, "b", 2));
  CHECK(count(scheduler.decide(36min), action::preempt) == 1);
}

TEST_CASE("a review of services that a hook cuts short is made again") {
  mishap next = mishap::none;
  auto scheduler = with_mishaps(2, next, {.realtime = {{{.name = "a", .min_gpus = 1}}}});
  REQUIRE(count(scheduler.decide(0s), action::start) == 1);
  REQUIRE(scheduler.drain(2min, 1));
  next = mishap::placer_throws;
  REQUIRE_THROWS(scheduler.decide(2min));
  CHECK(count(scheduler.decide(2min), action::start) == 1);
}

TEST_CASE("a search that a hook cuts short hides no node from the next") {
  mishap next = mishap::none;
  auto scheduler = with_mishaps(2, next);
  REQUIRE(scheduler.submit(0s, {.id = 1, .account = "a", .gpus = 8, .min_runtime = 1h}));
  REQUIRE(scheduler.submit(0s, {.id = 2, .account = "a", .gpus = 8, .min_runtime = 8h}));
  REQUIRE(scheduler.decide(0s).size() == 2);
  REQUIRE(scheduler.submit(1min, {.id = 3, .account = "b", .gpus = 8}));
  next = mishap::filter_throws;
  REQUIRE_THROWS(scheduler.decide(1min));
  REQUIRE(scheduler.decide(1min).empty());
  REQUIRE(scheduler.view().find(3)->has_claim());
  CHECK(scheduler.view()[scheduler.view().find(3)->claim].from == 65min);
}

TEST_CASE("a gate that shuts ends every reservation, on reconsider or by the next tick") {
  mishap next = mishap::none;
  auto scheduler = with_mishaps(24, next);
  for (job_id id = 0; id < 24; ++id)
    REQUIRE(scheduler.submit(0s, {.id = id, .account = "z", .gpus = 8, .min_runtime = 8h}));
  REQUIRE(scheduler.decide(0s).size() == 24);
  for (job_id id = 100; id < 116; ++id)
    REQUIRE(scheduler.submit(1min, {.id = id, .account = std::to_string(id), .gpus = 8}));
  REQUIRE(scheduler.decide(1min).empty());
  REQUIRE(scheduler.view().claims(claim_kind::reservation).size() == 16);
  next = mishap::gate_shuts;
  const bool is_told = GENERATE(false, true);
  if (is_told) REQUIRE(scheduler.reconsider(2min));
  REQUIRE(scheduler.decide(is_told ? 2min : 5min).empty());
  CHECK(scheduler.view().claims(claim_kind::reservation).empty());
}

TEST_CASE("a snapshot that is loaded under a higher minimum has the service reviewed at once") {
  auto before = on_nodes(1, {.realtime = {{{.name = "a", .min_gpus = 1}, {.name = "b"}}}});
  REQUIRE(count(before.decide(0s), action::start) == 1);
  auto after = on_nodes(1, {.realtime = {{{.name = "a", .min_gpus = 2}, {.name = "b"}}}});
  REQUIRE(after.load(before.snapshot()));
  CHECK(after.next_wakeup() == 0s);
  CHECK(count(after.decide(1min), action::start) == 1);
}

}  // namespace
}  // namespace allot::test
