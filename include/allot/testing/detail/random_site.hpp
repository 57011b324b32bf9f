#pragma once

#include <allot/testing/detail/random_scenario.hpp>

/// Adds to a random workload what a real site has besides GPUs.
namespace allot::testing::detail {

/// Most nodes get a limit on CPUs, and some on memory. Jobs ask for little, for their share, or
/// for most of a node.
template <class Data>
void add_resources(random& dice, cluster& machines, sim::workload<Data>& load) {
  cluster limited;
  for (node_id id = 0; id < machines.size(); ++id) {
    node next = machines[id];
    if (dice.chance(0.9)) next.cpus = next.gpus * one_of(dice, {6.0, 12.0, 12.0});
    if (dice.chance(0.5)) next.memory_gib = next.gpus * 48.0;
    limited.add(next);
  }
  machines = limited;
  for (sim::task<Data>& task : load.jobs) {
    job<Data>& request = task.request;
    const double heavy = request.gpus <= 2 ? 40 : 12;
    request.cpus = request.gpus * one_of(dice, {0.0, 2.5, 6.0, 11.4, 12.0, heavy / 2, heavy});
    request.memory_gib = request.gpus * one_of(dice, {0.0, 16.0, 47.0, 4 * heavy});
  }
}

/// For maintenance, or for the account of some job or the one above it.
template <class Data>
booking random_booking(random& dice, booking_id id, instant at, node_id nodes,
                       const sim::workload<Data>& load) {
  booking made{.id = id, .at = at, .length = 10min + up_to(dice, 5h)};
  for (int left = 1 + dice.below(3); left > 0; --left) made.nodes.push_back(dice.below(nodes));
  if (dice.chance(0.7)) made.account = load.jobs[dice.below(load.jobs.size())].request.account;
  if (dice.chance(0.5)) made.account = made.account.substr(0, made.account.find('/'));
  return made;
}

inline extension random_extension(random& dice) {
  const duration whole = 10min + up_to(dice, one_of<std::chrono::minutes>(dice, {2h, 4h, 12h}));
  return dice.chance(0.6) ? extension{.min_runtime = whole} : extension{.time_limit = whole};
}

/// Bookings that `scheduler`, which is new, accepts; holds, which are all lifted; extensions; and
/// amendments that leave a job's account, size and limit alone.
template <class Data>
void add_events(random& dice, auto scheduler, sim::workload<Data>& load) {
  for (booking_id id = dice.below(booking_id{4}); id > 0; --id) {
    const booking next =
        random_booking(dice, id, 1h + up_to(dice, 20h), scheduler.view().cluster().size(), load);
    if (scheduler.book({}, next)) load.bookings.push_back(next);
  }
  for (std::size_t id = 0; id < load.jobs.size(); ++id) {
    const instant at = load.jobs[id].submit + up_to(dice, 3h);
    if (dice.chance(0.15)) {
      load.changes.push_back({at, id, sim::job_action::hold});
      load.changes.push_back({at + up_to(dice, 5h), id, sim::job_action::lift_hold});
    } else if (dice.chance(0.2)) {
      load.changes.push_back({at, id, sim::job_action::amend, [](job<Data>& request) {
                                request.priority += 1;
                                request.cpus /= 2;
                              }});
    } else if (dice.chance(0.5)) {
      load.changes.push_back({.at = at,
                              .job = id,
                              .action = sim::job_action::extend,
                              .longer = random_extension(dice)});
    }
  }
}

}  // namespace allot::testing::detail
