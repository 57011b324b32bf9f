#pragma once

#include <allot/engine/detail/refusals.hpp>
#include <allot/engine/detail/set_up.hpp>

/// Nodes that change in health, come and go.
namespace allot::detail {

enum class health { good, drained, failed };

template <class Machine>
status set_health(Machine& machine, instant now, node_id node, gpu_mask gpus, health state) {
  if (status checked = check_time(now); !checked) return checked;
  if (!machine.machines.has(node)) return unknown_node(node, machine.machines);
  const gpu_mask present = machine.everything[node];
  if (gpus == 0 || (gpus != all_gpus && (gpus & ~present) != 0)) {
    return about_node(error_code::unknown, node, " has no such GPUs");
  }
  gpus &= present;
  const holdings::node_state before = machine.held.node(node);
  const gpu_mask good = state == health::good ? before.healthy | gpus : before.healthy & ~gpus;
  const gpu_mask bad = (before.failed | (state == health::failed ? gpus : 0)) & ~good;
  if (good == before.healthy && bad == before.failed) {
    return about_node(error_code::duplicate, node, " is already in that state");
  }
  detail::advance(machine, now);
  machine.held.set_health(node, good, bad);
  if (state != health::good) detail::break_claims_on(machine, {{node, gpus}});
  machine.held.each_holder({{node, gpus}}, [&](const run_record& run) {
    if (state == health::failed) machine.condemn_if_hit(run);
    machine.requeue(machine.jobs[run.job]);
  });
  machine.notify(event::health_changed{node});
  machine.unsettled = true;
  return {};
}

/// Applies `edit` to a copy and sets that up again, so that a `config_error` changes nothing.
template <class Machine, class Edit>
[[gnu::cold]] void rebuild(Machine& machine, instant now, Edit edit) {
  Machine changed = machine;
  detail::advance(changed, now);
  edit(changed);
  changed.everything = gpu_pool::full(changed.machines);
  changed.held.follow(changed.machines);
  detail::set_up(changed);
  // The host may still be reading these.
  changed.decisions.swap(machine.decisions);
  machine = std::move(changed);
}

template <class Machine, class Edit>
status change_nodes(Machine& machine, instant now, Edit edit) {
  if (status checked = check_time(now); !checked) return checked;
  try {
    detail::rebuild(machine, now, edit);
  } catch (const config_error& wrong) {
    return {error_code::refused, wrong.what()};
  }
  return {};
}

template <class Machine>
status add_node(Machine& machine, instant now, const node& added) {
  for (node_id other = 0; !added.name.empty() && other < machine.machines.size(); ++other) {
    if (machine.machines.has(other) && machine.machines[other].name == added.name) {
      return about_node(error_code::duplicate, other,
                        join({" already has the name ", quote(added.name)}));
    }
  }
  return detail::change_nodes(machine, now, [&](Machine& changed) { changed.machines.add(added); });
}

template <class Machine>
status remove_node(Machine& machine, instant now, node_id node) {
  if (!machine.machines.has(node)) return unknown_node(node, machine.machines);
  if (machine.held.node(node).held != 0) {
    return about_node(error_code::refused, node,
                      " has runs; drain or fail it, and report their release");
  }
  if (machine.machines[node].gpus == machine.machines.gpus()) {
    return about_node(error_code::refused, node, " is the last one");
  }
  return detail::change_nodes(machine, now, [&](Machine& changed) {
    static_cast<void>(detail::set_health(changed, now, node, all_gpus, health::drained));
    changed.machines.remove(node);
  });
}

}  // namespace allot::detail
