#include "support/by_hand.hpp"

/// What must still hold where searches stop early, and ranks are taken only as needed.
namespace allot::test {
namespace {

constexpr int large = 40;

/// Fills each GPU with a job of its own, whose id is its number, and lets their protection end.
void fill(auto& scheduler, auto edit) {
  for (job_id id = 0; id < job_id{large} * 8; ++id) {
    job<> request{.id = id, .account = "old"};
    edit(request);
    REQUIRE(scheduler.submit(0s, request));
    REQUIRE(scheduler.decide(0s).size() == 1);
  }
  REQUIRE(scheduler.decide(2h).empty());
}

job_id victim_of_a_new_job(auto& scheduler) {
  REQUIRE(scheduler.submit(2h, {.id = 1000, .account = "new"}));
  const std::span<const decision> made = scheduler.decide(2h);
  REQUIRE(made.size() == 1);
  return made[0].run.job;
}

TEST_CASE("among hundreds of runs, the one that is unfunded or idle yields first") {
  auto scheduler = on_nodes(large);
  const bool is_idle = GENERATE(false, true);
  fill(scheduler, [&](job<>& request) {
    if (request.id == 100 && !is_idle) request.min_runtime = 0s;
  });
  if (is_idle) REQUIRE(scheduler.set_idle(2h, {100, 1}, true));
  CHECK(victim_of_a_new_job(scheduler) == 100);
}

TEST_CASE("among many empty nodes, a job that needs many CPUs goes to one that has them to spare") {
  std::vector<node> nodes(large, node{.cpus = 64});
  nodes.back().cpus = 256;
  auto scheduler = make_scheduler(cluster{nodes}, presets::fair_share());
  REQUIRE(scheduler.submit(0s, {.id = 1, .cpus = 60}));
  for (job_id id = 2; id < 50; ++id) REQUIRE(scheduler.submit(0s, {.id = id, .cpus = 6}));
  CHECK(scheduler.decide(0s)[0].gpus.begin()->node == large - 1);
}

/// Wants one job to yield, and one node to be used.
struct own_choices {
  using roles = allot::roles<role::victim_ordering, role::placer>;
  using needs = allot::needs<contiguous>;

  static sort_key victim_key(const facts& /*view*/, const job_record& /*job*/,
                             const run_record& run) {
    return {run.id.job == 100 ? 0.0 : 1.0};
  }

  static bool place(const auto& view, const gpu_pool& pool, const footprint& size, block& found) {
    gpu_pool last{view.cluster()};
    last.set(large - 1, pool[large - 1]);
    return contiguous::place(view, last, size, found);
  }
};

TEST_CASE("a user's victim ordering sees every run, and a user's placer every node") {
  auto scheduler = make_scheduler(cluster{std::vector(large, node{.cpus = 64})}, own_choices{},
                                  presets::fair_share());
  fill(scheduler, [](job<>& request) { request.cpus = 1; });
  const auto view = scheduler.view();
  CHECK(view[view.find(0)->run].gpus.begin()->node == large - 1);
  CHECK(victim_of_a_new_job(scheduler) == 100);
}

TEST_CASE("among hundreds of accounts, the order is that of use over share after each tick") {
  presets::options options{.budgets = {{"u/*", 1.0}}};
  if (GENERATE(false, true)) options.budgets.lines.push_back({"u/0", 5_percent});
  options.ledger.window = 3h;
  auto scheduler = on_nodes(large, options);
  instant now{};
  for (job_id id = 0; id < 300; ++id, now += 37s) {
    const duration protection = static_cast<int>(1 + id * 7 % 90) * 1min;
    REQUIRE(scheduler.submit(
        now, {.id = id, .account = "u", .user = std::to_string(id), .min_runtime = protection}));
    REQUIRE(scheduler.decide(now).size() == 1);
  }
  for (now = 190min; now <= 6h; now += 25min) {
    REQUIRE(scheduler.decide(now).empty());
    const auto view = scheduler.view();
    const auto users = view.accounts().children(view.accounts().find("u").value());
    std::vector<double> in_order(users.size());
    for (const account_id user : users)
      in_order.at(view.rank_of(user)) = fair_share::rank(view, user);
    CHECK(std::ranges::is_sorted(in_order));
  }
}

TEST_CASE("a change in one service's demand leaves the claims of another as they are") {
  auto scheduler = on_nodes(large, {.realtime = {{{.name = "a"}, {.name = "b"}}}});
  const auto tell = [&](instant now, const char* service, int gpus) {
    REQUIRE(scheduler.demand(now, service, gpus));
    const std::span<const decision> made = scheduler.decide(now);
    for (const decision& next : std::vector(made.begin(), made.end())) {
      if (next.what == action::preempt)
        REQUIRE(scheduler.released(now, next.run, outcome::preempted));
    }
  };
  const auto earmarks = [&] {
    std::vector<instant> times;
    for (const claim_handle claim : scheduler.view().claims(claim_kind::forecast))
      times.push_back(scheduler.view()[claim].from);
    return times;
  };
  tell(0s, "a", 20);
  tell(2h, "a", 10);
  const std::vector<instant> before = earmarks();
  CHECK(before == std::vector<instant>(11, 2h));
  tell(121min, "b", 10);
  CHECK(earmarks() == before);
}

TEST_CASE("GPUs that are being cleared for one service go to another of higher priority") {
  auto scheduler = on_nodes(1, {.realtime = {{{.name = "low", .headroom = 0},
                                              {.name = "high", .headroom = 0, .priority = 2}}}});
  REQUIRE(scheduler.submit(0s, {.id = 1, .gpus = 8, .min_runtime = 0s}));
  REQUIRE(scheduler.decide(0s).size() == 1);
  REQUIRE(scheduler.demand(60s, "low", 8));
  REQUIRE(scheduler.decide(60s).size() == 1);
  REQUIRE(scheduler.demand(70s, "high", 8));
  REQUIRE(scheduler.decide(70s).empty());
  REQUIRE(scheduler.released(80s, {1, 1}, outcome::preempted));
  const std::span<const decision> made = scheduler.decide(80s);
  CHECK(made.size() == 8);
  CHECK(std::ranges::all_of(
      made, [](const decision& next) { return next.run.job == first_service_id + 1; }));
}

}  // namespace
}  // namespace allot::test
