#pragma once

#include <allot/testing/detail/findings.hpp>
#include <allot/testing/detail/gpus_per_user.hpp>
#include <allot/testing/detail/random_scenario.hpp>

/// Seeded workloads that strain the promises. A queue that runs dry hides starvation, so most of
/// them keep up the pressure until their end.
namespace allot::testing::detail {

template <class Data>
struct hard_case {
  std::string_view name{};
  cluster machines{};
  presets::options options{.ledger = {.window = 12h}, .time_slice = {.max_min_runtime = 2h}};
  sim::workload<Data> load{};
  gpus_per_user gate{};
  /// If not 0, jobs with odd ids are released this long after their grace.
  duration lateness{};
  /// The first so many jobs must have ended by `load.until`, which keeps the promise `tests`.
  std::size_t due = 0;
  promise tests = promise::progress;

  void add(instant submit, duration length, const job<Data>& request) {
    load.jobs.push_back({.submit = submit, .length = length, .request = request});
  }
};

/// Gives some branches caps that are a fraction of what their jobs need.
template <class Data>
void tighten_caps(random& dice, hard_case<Data>& made) {
  for (budget& line : made.options.budgets.lines) {
    double work = 0;
    for (const sim::task<Data>& task : made.load.jobs) {
      if (!task.request.account.starts_with(line.account)) continue;
      work += task.request.gpus * to_hours(task.length);
    }
    line.cap_gpu_hours.reset();
    if (work > 0 && dice.chance(0.25)) line.cap_gpu_hours = std::ceil(work / (2 + dice.below(4)));
  }
}

/// All at once: tight caps, drains, slow hosts, gates, dear restarts, and jobs of every kind.
template <class Data>
hard_case<Data> medley(random& dice) {
  hard_case<Data> made{.name = "a medley", .machines = random_cluster(dice)};
  const std::vector<std::string> accounts = add_budgets(dice, made.options.budgets.lines);
  time_slice& contract = made.options.time_slice;
  contract.lend_idle = dice.chance(0.5);
  contract.rotate = dice.chance(0.2);
  contract.max_time_limit = 8h;
  contract.time_limit_cost = one_of(dice, {1.0, 1.0, 2.0});
  made.load.checkpoint = one_of<duration>(dice, {0s, 1min, default_grace});
  if (dice.chance(0.3)) made.lateness = random_lateness(dice);
  made.load.restart = one_of<duration>(dice, {0s, 2min, 15min});
  made.load.until = 200 * 24h;
  if (dice.chance(0.3)) made.gate.most = one_of(dice, {4, 8, 8, 12});
  const double resumable = one_of(dice, {0.9, 0.5, 0.5, 0.1});
  for (made.due = 0; made.due < 40; ++made.due) {
    sim::task<Data> task = random_task<Data>(dice, accounts, made.machines.gpus(), resumable, 8h);
    task.submit /= 3;
    task.request.min_runtime = std::min(*task.request.min_runtime, contract.max_min_runtime);
    made.load.jobs.push_back(task);
  }
  tighten_caps(dice, made);
  if (dice.chance(0.3)) {
    const node_id node = dice.below(made.machines.size());
    made.load.events = {{up_to(dice, 8h), node, sim::node_action::drain},
                        {8h + up_to(dice, 8h), node, sim::node_action::restore}};
  }
  return made;
}

/// Few jobs and idle GPUs, so that nothing but the cap itself wakes the scheduler. The last job
/// can only run on nodes that are too dear for the cap.
template <class Data>
hard_case<Data> quiet_cap(random& dice) {
  hard_case<Data> made{.name = "a cap on a quiet cluster"};
  made.machines = cluster{{{.gpus = 2}, {.gpus = 8, .cost = 2}, {.gpus = 8, .cost = 2}}};
  made.options.budgets = {{"capped", 1, 20.0 + dice.below(3)}};
  made.load.until = 30 * 24h;
  made.add(0h, 9h, {.account = "capped", .gpus = 2, .min_runtime = 10min});
  made.add(1h + up_to(dice, 1h), 3h, {.account = "capped", .gpus = 4, .min_runtime = 2h});
  made.add(20h, 2h, {.account = "capped", .gpus = 8, .min_runtime = 2h});
  made.due = 3;
  return made;
}

/// Small jobs ask for twice what a cap allows, and a large one needs most of it at once.
template <class Data>
hard_case<Data> crowded_cap(random& dice) {
  hard_case<Data> made{.name = "a crowded cap", .machines = cluster::uniform(2, 8)};
  made.options.budgets = {{"capped", 1, 18.0 + dice.below(6)}};
  made.load.until = 48h;
  made.add(9h + up_to(dice, 3h), 2h, {.account = "capped", .gpus = 8, .min_runtime = 2h});
  made.due = 1;
  made.tests = promise::progress_under_cap;
  for (instant at{}; at < 48h; at += 10min + up_to(dice, 15min)) {
    made.add(at, 1h, {.account = "capped"});
  }
  return made;
}

/// A wide job needs every GPU from endless runs whose protections end at different times.
template <class Data>
hard_case<Data> late_host(random& dice) {
  hard_case<Data> made{.name = "a late host", .machines = cluster::uniform(1 + dice.below(2), 8)};
  made.options.budgets = {{"busy", 1}, {"wide", 1}};
  made.options.time_slice.lend_idle = dice.chance(0.5);
  made.load.checkpoint = 1min;
  made.lateness = random_lateness(dice);
  made.load.until = 24h;
  made.add(3h, 1h, {.account = "wide", .gpus = made.machines.gpus()});
  made.due = 1;
  made.tests = promise::progress_when_late;
  for (int left = 2 * made.machines.gpus(); left > 0; --left) {
    made.add(up_to(dice, 2h), 1000h, {.account = "busy", .min_runtime = 1h + up_to(dice, 1h)});
  }
  return made;
}

/// Jobs take a node from each other in slices that are over before a restart is.
template <class Data>
hard_case<Data> dear_restarts(random& dice) {
  hard_case<Data> made{.name = "dear restarts", .machines = cluster::uniform(1, 4)};
  made.options.budgets = {{"a", 1}, {"b", 1}};
  made.options.time_slice.rotate = true;
  made.load.checkpoint = one_of<duration>(dice, {0s, 1min});
  made.load.restart = 20min + up_to(dice, 20min);
  made.load.until = 72h;
  made.due = 3;
  made.tests = promise::progress_with_restarts;
  for (const char* account : {"a", "b", "b"}) {
    made.add(0h, 3h, {.account = account, .gpus = 4, .min_runtime = 2min + up_to(dice, 8min)});
  }
  return made;
}

/// One user's many jobs could each displace a run, and a gate lets only some of them start. Then
/// that user's narrow jobs fill the limit while a wide one holds a reservation.
template <class Data>
hard_case<Data> gated_rush(random& dice) {
  hard_case<Data> made{.name = "a rush at a gate", .machines = cluster::uniform(2, 8), .gate = {8}};
  made.options.budgets = {{"busy", 1}, {"rush", 9}};
  made.load.checkpoint = one_of<duration>(dice, {1min, default_grace});
  made.load.until = 18h;
  for (int left = 6 + dice.below(6); left > 0; --left, ++made.due) {
    made.add(3h, 20min, {.account = "rush", .user = "rush", .gpus = 2});
  }
  made.add(8h + 10min, 1h, {.account = "rush", .user = "rush", .gpus = 8});
  made.add(8h + 20min, 3h, {.account = "rush", .user = "rush", .min_runtime = 10min});
  for (int run = 0; run < 15; ++run) {
    const job<Data> busy{.account = "busy", .user = "u" + std::to_string(run), .min_runtime = 2h};
    made.add(0h, 7h, busy);
    made.add(8h, 3h, busy);
  }
  return made;
}

/// A victim that leaves at once looks for room just as unfunded work has started.
template <class Data>
hard_case<Data> knock_on(random& dice) {
  hard_case<Data> made{.name = "a knock-on", .due = 3};
  made.machines = cluster{{{.gpus = 2, .model = "H100"}, {.gpus = 2, .model = "B200"}}};
  made.options.budgets = {{"early", 1}, {"late", 1}};
  made.load.until = 24h;
  const instant at = 2h + up_to(dice, 2h);
  made.add(0h, 6h, {.account = "early", .gpus = 2, .model = "H100|B200"});
  made.add(at, 1h, {.account = "late", .gpus = 2, .model = "H100"});
  made.add(at, 1h, {.account = "late", .gpus = 2, .min_runtime = 0h});
  return made;
}

/// Two users with equal backlogs of long jobs, in one account or in two.
template <class Data>
hard_case<Data> rivals(random& dice, bool share_account) {
  hard_case<Data> made{.name = share_account ? "rivals in one account" : "rival accounts",
                       .machines = cluster::uniform(1, 8)};
  made.options.ledger.window = 24h;
  made.options.budgets = {{"a", 1}, {"b", 1}};
  made.options.time_slice.lend_idle = dice.chance(0.5);
  made.load.checkpoint = 1min;
  made.load.until = 60h;
  for (instant at{}; at < 60h; at += 30min + up_to(dice, 30min)) {
    const duration length = 4h + up_to(dice, 4h);
    made.add(at, length, {.account = "a", .user = "honest"});
    made.add(at, length, {.account = share_account ? "a" : "b", .user = "sly"});
  }
  return made;
}

}  // namespace allot::testing::detail
