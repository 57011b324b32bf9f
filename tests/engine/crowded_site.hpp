#pragma once

#include <allot/presets/fair_share.hpp>
#include <allot/testing/busy_cluster.hpp>
#include <allot/testing/detail/twins.hpp>

/// Random sites with more accounts, shapes and runs than the engine's shortcuts have room for.
namespace allot::test::crowded {

using namespace std::chrono_literals;

/// A gate and a filter that promise nothing, each of which may be off.
struct house_rules {
  using roles = allot::roles<role::gate, role::filter, role::bounds>;

  bool delays = false;
  /// 1 keeps all jobs off one node, and 2 keeps each off different ones.
  int bars = 0;

  [[nodiscard]] std::optional<refusal> refuse(const facts& view, const job_record& job) const {
    if (!delays || job.sequence % 7 != 0 || view.now() >= job.since + 2h) return std::nullopt;
    return refusal{.rule = "not yet", .retry_at = job.since + 2h};
  }

  [[nodiscard]] bool narrows(const facts& /*view*/, const job_record& job) const {
    return bars > 0 && !job.is_service();
  }

  [[nodiscard]] bool allows(const facts& view, const job_record& job, node_id node) const {
    if (!narrows(view, job)) return true;
    return bars == 1 ? node != 3 || job.sequence % 50 == 0 : (job.sequence + node) % 5 != 0;
  }
};

/// Compares the bounded searches with those that weigh every run.
struct search_check {
  using roles = allot::roles<role::follow_up>;

  static void follow_up(auto& cycle) {
    const auto turn = static_cast<std::uint64_t>(cycle.now() / 1s);
    cycle.each_waiting([&](const job_record& job) {
      if ((job.sequence + turn) % 200 == 0) check(cycle, job);
    });
  }

  static void check(auto& cycle, const job_record& job) {
    using testing::detail::require;
    const auto yields = [&](const run_record& run) {
      return cycle.displaces(job, run) != cause::none;
    };
    if (cycle.find_free(job) == nullptr) {
      const bool has_room = cycle.find_room(job, yields) != nullptr;
      require(has_room == (detail::find_victims(cycle, job, yields) != nullptr),
              "a room was missed");
    }
    const auto clears = [&](const run_record& run) {
      return run.sequence % 9 == 0 ? never : cycle.clears_at(run);
    };
    const auto time_of = [&](const room* found) {
      return found != nullptr ? std::max(found->clear_at, cycle.now() + job.protection.grace + 1ms)
                              : never;
    };
    const instant soonest = time_of(cycle.find_soonest(job, clears));
    require(soonest == time_of(detail::find_soonest(cycle, job, detail::clearing_by::protection,
                                                    never, SIZE_MAX, clears)),
            "a sooner block was missed");
  }
};

/// Stands for one scheduler, and requires three to answer alike.
template <class Scheduler>
class in_step {
 public:
  using job_type = typename Scheduler::job_type;

  in_step(Scheduler fast, Scheduler naive) : twins_{std::move(fast), std::move(naive)} {}

  status submit(instant now, const job_type& job) {
    return tell([&](Scheduler& one) { return one.submit(now, job); });
  }
  status released(instant now, run_id run, outcome result) {
    return tell([&](Scheduler& one) { return one.released(now, run, result); });
  }
  status demand(instant now, std::string_view service, int gpus) {
    return tell([&](Scheduler& one) { return one.demand(now, service, gpus); });
  }
  std::span<const decision> decide(instant now) {
    if (++decisions_ % 37 == 0) twins_.restart();
    return twins_.decide(now);
  }
  [[nodiscard]] instant next_wakeup() const { return twins_.fast().next_wakeup(); }

 private:
  status tell(auto event) {
    status answer;
    twins_.tell([&](Scheduler& one) { return answer = event(one); });
    return answer;
  }

  testing::detail::twins<Scheduler> twins_;
  int decisions_ = 0;
};

inline cluster machines(int nodes, bool limited) {
  std::vector<node> all;
  for (int number = 0; number < nodes; ++number) {
    node& next = all.emplace_back(node{.model = number % 3 == 0 ? "B200" : "H100",
                                       .group = "all/" + std::to_string(number / 6)});
    if (limited) next.cpus = number % 2 == 0 ? 96 : 128;
  }
  return cluster{all};
}

inline sim::traffic traffic(const std::string& name, int peak, detail::random& dice) {
  sim::traffic made{name, {.repeat = 7h}};
  for (instant at{}; at < 7h; at += 4min + dice.below(30) * 1min)
    made.curve.points.push_back({at, dice.below(peak + 1)});
  return made;
}

/// Plays so many events, and returns how many jobs started. Throws at the first difference.
inline int play(std::uint64_t seed, int events) {
  detail::random dice{seed};
  const int nodes = 18 + dice.below(24);
  const testing::cluster_scale size{nodes * 8, 60 + dice.below(400), dice.chance(0.5) ? 20 : 300};
  const bool is_flat = dice.chance(0.5);
  const bool is_varied = dice.chance(0.7);
  const double resumable = dice.chance(0.5) ? 1 : 0.6;
  presets::options given{.ledger = {dice.chance(0.5) ? 12h : 168h},
                         .time_slice = {.lend_idle = dice.chance(0.7), .rotate = dice.chance(0.2)}};
  if (!is_flat) given.budgets = size.options().budgets;
  if (!is_flat && dice.chance(0.5)) given.budgets.lines.push_back({"t1", 1.0, 400.0});
  std::vector<sim::traffic> services;
  for (int number = dice.below(4); number > 0; --number) {
    const std::string name = "s" + std::to_string(number);
    given.realtime.services.push_back({.name = name,
                                       .gpus_per_replica = 1 << dice.below(3),
                                       .warmup = dice.below(3) * 2min,
                                       .priority = 1.0 + dice.below(2)});
    services.push_back(traffic(name, nodes, dice));
  }
  const house_rules rules{dice.chance(0.3), std::max(0, dice.below(5) - 2)};
  const auto make = [&](bool naive) {
    return make_scheduler(machines(nodes, is_varied), presets::fair_share(given), rules,
                          search_check{}, testing::detail::either_planner{naive});
  };
  const auto vary = [&](job<>& request, instant /*now*/) {
    if (is_flat) std::erase(request.account, '/');
    request.gpus = std::min(request.gpus, 32);
    // Some outlive their protection by far.
    request.min_runtime = dice.chance(0.05) ? 0h : dice.chance(0.4) ? 20min : *request.min_runtime;
    request.resumable = dice.chance(resumable);
    if (!is_varied) return;
    request.min_runtime = *request.min_runtime * (70 + dice.below(31)) / 100;
    request.priority = dice.chance(0.1) ? 2 : 1;
    request.model = std::array{"", "", "H100", "B200|H100"}.at(dice.below(4U));
    if (request.gpus == 8 && dice.chance(0.3)) request.nodes = 2;
    request.cpus = request.gpus * 4 * dice.below(request.gpus < 8 ? 5 : 4);
    if (dice.chance(0.7)) request.time_limit = *request.estimate + dice.below(1000) * 1s;
  };
  testing::busy_cluster host{in_step{make(false), make(true)}, size, vary, services};
  int starts = 0;
  for (; events > 0; --events, host.prepare())
    starts += static_cast<int>(std::ranges::count(host.event(), action::start, &decision::what));
  return starts;
}

}  // namespace allot::test::crowded
