#pragma once

#include <allot/detail/random.hpp>
#include <allot/presets/options.hpp>
#include <allot/sim/workload.hpp>
#include <functional>

namespace allot::testing::detail {

using allot::detail::random;
using namespace std::chrono_literals;

template <class Value>
Value one_of(random& dice, std::initializer_list<Value> values) {
  return *(values.begin() + dice.below(values.size()));
}

inline duration up_to(random& dice, std::chrono::minutes most) {
  return 1min * dice.below(most.count());
}

/// How long after the grace a slow host reports a release.
inline duration random_lateness(random& dice) {
  return one_of<duration>(dice, {1ms, 7ms, 2s, 50s, 3min, 12min});
}

template <class Data>
using decorator = std::function<void(job<Data>&, instant, double)>;

template <class Data>
void decorate_all(const decorator<Data>& decorate, std::uint64_t seed, sim::workload<Data>& load) {
  if (!decorate) return;
  random dice{seed};
  for (sim::task<Data>& task : load.jobs) decorate(task.request, task.submit, dice.fraction());
}

inline std::vector<std::string> add_budgets(random& dice, std::vector<budget>& lines) {
  std::vector<std::string> leaves;
  const int teams = 1 + dice.below(4);
  for (int team = 0; team < teams; ++team) {
    const std::string name = "t" + std::to_string(team);
    lines.push_back({name, dice.chance(0.3) ? share{20_percent} : share{1.0 * dice.below(4)}});
    if (dice.chance(0.15)) lines.back().cap_gpu_hours = 30 + dice.below(200);
    if (dice.chance(0.15)) lines.back().max_time_limit = one_of<duration>(dice, {0h, 5h, 30h});
    const int children = dice.below(4);
    for (int child = 0; children > 1 && child < children; ++child) {
      lines.push_back(
          {leaves.emplace_back(name + "/c" + std::to_string(child)), 1.0 + dice.below(3)});
    }
    if (children == 1) lines.push_back({name + "/*", 1});
    if (children <= 1) leaves.push_back(name);
  }
  return leaves;
}

inline service random_service(random& dice, int cluster_gpus, const std::string& name) {
  service options{.name = name, .curve = {.repeat = 12h}};
  for (instant at{}; at < 12h; at += 20min + up_to(dice, 3h)) {
    options.curve.points.push_back({at, dice.below(cluster_gpus / 3 + 1)});
  }
  options.gpus_per_replica = one_of(dice, {1, 1, 2});
  options.warmup = one_of<duration>(dice, {0min, 0min, 7min});
  options.forecast =
      one_of(dice, {forecast::history, forecast::exact, forecast::exact, forecast::peak});
  options.priority = 1 + dice.below(2);
  if (dice.chance(0.3)) options.max_gpus = 2 + dice.below(6);
  if (dice.chance(0.4)) options.max_swaps = dice.below(3);
  return options;
}

template <class Data>
sim::task<Data> random_task(random& dice, const std::vector<std::string>& accounts,
                            int cluster_gpus, double resumable, std::chrono::minutes longest) {
  sim::task<Data> made{
      .submit = 10min * dice.below(200),
      .length = 1min + up_to(dice, one_of<std::chrono::minutes>(dice, {20min, 3h, longest}))};
  job<Data>& request = made.request;
  request.gpus = std::min(one_of(dice, {1, 1, 1, 2, 2, 3, 4, 4, 8, 8, 12, 16}), cluster_gpus);
  request.account = accounts[dice.below(accounts.size())];
  request.min_runtime = one_of<duration>(dice, {0min, 10min, 10min, 1h, 1h, 4h});
  request.priority = one_of(dice, {1.0, 1.0, 1.0, 2.0});
  request.resumable = dice.chance(resumable);
  request.user = one_of(dice, {"u1", "u2"});
  request.model = one_of(dice, {"", "", "", "", "H100", "B200|H100"});
  if (request.gpus % 2 == 0 && dice.chance(0.1)) request.nodes = 2;
  if (dice.chance(0.5)) request.estimate = made.length * (1 + dice.below(3)) / 2;
  // Some overrun their limits, which is for the host to stop.
  if (dice.chance(0.5)) request.time_limit = made.length * one_of(dice, {3, 4, 4, 5, 5, 8}) / 4;
  return made;
}

/// Nodes of mixed sizes, models, costs, groups and boundaries.
inline cluster random_cluster(random& dice) {
  cluster made;
  const bool mixed = dice.chance(0.5);
  for (int left = 1 + dice.below(6); left > 0; --left) {
    node next{.gpus = 8, .model = "H100"};
    if (mixed) {
      next.gpus = one_of(dice, {2, 4, 4, 7, 8, 8});
      next.model = one_of(dice, {"H100", "H100", "B200"});
      next.cost = next.model == "B200" ? 1.5 : 1;
      next.group = one_of(dice, {"f1/r1", "f1/r1", "f1/r2", "f2"});
      for (int gpu = 0; next.gpus == 8 && gpu < 8; ++gpu) next.numa.push_back(gpu / 4);
    }
    made.add(next);
  }
  return made;
}

/// A random cluster, tree of budgets, contract, jobs, services and faults, for three days. Every
/// node that goes out comes back.
template <class Data>
struct random_scenario {
  explicit random_scenario(std::uint64_t seed) {
    random dice{seed};
    machines = random_cluster(dice);
    const std::vector<std::string> accounts = add_budgets(dice, options.budgets.lines);
    options.ledger.window = one_of<duration>(dice, {12h, 7 * 24h});
    options.time_slice = {
        .max_min_runtime = 4h, .lend_idle = dice.chance(0.5), .rotate = dice.chance(0.25)};
    options.time_slice.max_time_limit = 16h;
    options.placement.adjacent_nodes = dice.chance(0.25);
    load.checkpoint =
        one_of<duration>(dice, {0s, 1min, default_grace, default_grace + random_lateness(dice)});
    load.restart = one_of<duration>(dice, {0s, 2min, 15min});
    load.until = 72h;
    for (int left = one_of(dice, {0, 0, 0, 1, 1, 2}); left > 0; --left) {
      const service& added = options.realtime.services.emplace_back(
          random_service(dice, machines.gpus(), "s" + std::to_string(left)));
      load.services.push_back({added.name, added.curve, added.max_gpus, added.warmup});
    }
    const double resumable = one_of(dice, {0.85, 0.85, 0.5, 0.1});
    for (int left = 20 + dice.below(80); left > 0; --left) {
      load.jobs.push_back(random_task<Data>(dice, accounts, machines.gpus(), resumable, 20h));
      load.jobs.back().name = "j" + std::to_string(left);
    }
    for (int left = one_of(dice, {0, 0, 1, 3}); left > 0; --left) {
      // Odd seconds keep a fault and a restore from meeting in one instant.
      const instant at = up_to(dice, 40h) + 2s * left;
      const node_id node = dice.below(machines.size());
      load.events.push_back(
          {at, node, one_of(dice, {sim::node_action::drain, sim::node_action::fail})});
      load.events.push_back({at + 1s + up_to(dice, 8h), node, sim::node_action::restore});
    }
  }

  cluster machines;
  presets::options options;
  sim::workload<Data> load;
};

}  // namespace allot::testing::detail
