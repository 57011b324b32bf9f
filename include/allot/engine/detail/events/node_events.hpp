#pragma once

#include <allot/engine/detail/events/refusals.hpp>
#include <allot/engine/detail/events/set_up.hpp>

/// Nodes that change in health, come and go.
namespace allot::detail {

enum class health { good, drained, failed };

status set_health(auto& engine, instant now, node_id node, gpu_mask gpus, health state) {
  if (!in_range(now)) return bad_time();
  if (!engine.cluster().has(node)) return unknown_node(node, engine.cluster());
  const gpu_mask present = engine.nodes().all()[node];
  if (gpus == 0 || (gpus != all_gpus && (gpus & ~present) != 0)) {
    return about_node(error_code::unknown, node, " has no such GPUs");
  }
  gpus &= present;
  const node_table::node_state before = engine.nodes()[node];
  const gpu_mask good = state == health::good ? before.healthy | gpus : before.healthy & ~gpus;
  const gpu_mask bad = (before.failed | (state == health::failed ? gpus : 0)) & ~good;
  if (good == before.healthy && bad == before.failed) {
    return about_node(error_code::duplicate, node, " is already in that state");
  }
  detail::advance(engine, now);
  engine.held.set_health(node, good, bad);
  if (state != health::good) detail::break_claims_on(engine, {{node, gpus}});
  engine.held.each_holder({{node, gpus}}, [&](const run_record& run) {
    if (state == health::failed) engine.evict_if_failed(run);
    engine.requeue(engine.jobs[run.job]);
  });
  if (state == health::good) engine.touch({{node, gpus}});
  engine.notify(event::health_changed{node});
  engine.time.note_change();
  return {};
}

status set_taken(auto& engine, instant now, node_id node, double cpus, double memory_gib) {
  if (!in_range(now)) return bad_time();
  if (!engine.cluster().has(node)) return unknown_node(node, engine.cluster());
  if (!is_amount(cpus) || !is_amount(memory_gib)) {
    return {error_code::invalid, "other work takes from 0 to 1,000,000 CPUs, and GiB of memory"};
  }
  const resources taken = share_of(cpus, memory_gib);
  if (taken == engine.nodes().taken(node)) return {};
  detail::advance(engine, now);
  const bool grows = !fits_in(taken, engine.nodes().taken(node));
  engine.held.set_taken(node, taken);
  if (grows) detail::break_claims_beyond(engine, node);
  engine.touch({{node, all_gpus}});
  engine.time.note_change();
  return {};
}

/// Applies `edit` to a copy and sets that up again, so that a `config_error` changes nothing.
template <class Engine, class Edit>
void rebuild(Engine& engine, instant now, Edit edit) {
  Engine changed = engine;
  detail::advance(changed, now);
  edit(changed);
  detail::set_up(changed);
  changed.decisions.succeed(engine.decisions);
  engine = std::move(changed);
}

status change_nodes(auto& engine, instant now, auto edit) {
  if (!in_range(now)) return bad_time();
  try {
    detail::rebuild(engine, now, edit);
  } catch (const config_error& wrong) {
    return {error_code::refused, wrong.what()};
  }
  return {};
}

template <class Engine>
status add_node(Engine& engine, instant now, const node& added) {
  for (node_id other = 0; !added.name.empty() && other < engine.cluster().size(); ++other) {
    if (engine.cluster().has(other) && engine.cluster()[other].name == added.name) {
      return about_node(error_code::duplicate, other,
                        join({" already has the name ", quote(added.name)}));
    }
  }
  return detail::change_nodes(engine, now, [&](Engine& changed) {
    changed.held.edit_cluster([&](cluster& all) { all.add(added); });
  });
}

template <class Engine>
status remove_node(Engine& engine, instant now, node_id node) {
  if (!engine.cluster().has(node)) return unknown_node(node, engine.cluster());
  if (engine.nodes()[node].held != 0) {
    return about_node(error_code::refused, node,
                      " has runs; drain or fail it, and report their release");
  }
  if (engine.cluster()[node].gpus == engine.cluster().gpus()) {
    return about_node(error_code::refused, node, " is the last one");
  }
  return detail::change_nodes(engine, now, [&](Engine& changed) {
    static_cast<void>(detail::set_health(changed, now, node, all_gpus, health::drained));
    changed.held.edit_cluster([&](cluster& all) { all.remove(node); });
  });
}

}  // namespace allot::detail
