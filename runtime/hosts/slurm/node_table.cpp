#include "hosts/slurm/node_table.hpp"

#include <fmt/core.h>

#include "text/text.hpp"

namespace allot::runtime::slurm {
namespace {

node priced_node(const node_line& line, const cluster& priced) {
  node made{.gpus = line.gpus, .model = line.model, .group = line.group, .name = line.name};
  if (line.total.cpus > 0) made.cpus = static_cast<double>(line.total.cpus);
  if (line.total.memory > 0) made.memory_gib = line.total.memory_gib();
  bool by_model = false;
  for (node_id id = 0; id < priced.size(); ++id) {
    const bool by_name = priced[id].name == line.name;
    if (!by_name && (by_model || lower_case(priced[id].model) != lower_case(line.model))) continue;
    made.cost = priced[id].cost;
    by_model = true;
    if (by_name) break;
  }
  return made;
}

gpu_mask lowest_gpus(gpu_mask among, int count) {
  gpu_mask rest = among;
  for (int taken = 0; taken < count; ++taken) rest &= rest - 1;
  return among & ~rest;
}

}  // namespace

cluster as_cluster(const std::vector<node_line>& nodes, const cluster& priced) {
  cluster made;
  for (const node_line& line : nodes) made.add(priced_node(line, priced));
  return made;
}

node_table::node_table(const cluster& machines, cluster priced) : priced_{std::move(priced)} {
  for (node_id id = 0; id < machines.size(); ++id) enter(machines[id]);
}

void node_table::enter(const node& added) {
  ids_[added.name] = size();
  nodes_.push_back(
      {{.name = added.name, .gpus = added.gpus, .model = added.model, .group = added.group},
       {std::llround(added.cpus.value_or(0)),
        std::llround(added.memory_gib.value_or(0) * megabytes_in_gib)}});
}

bool node_table::remove_if_resized(instant now, const node_line& line, any_scheduler& engine) {
  const std::optional<node_id> id = find(line.name);
  if (!id || nodes_[*id].capacity == line.total || nodes_[*id].borrowed != 0) return false;
  const auto any = [](const claim_record& /*claim*/) { return true; };
  if (engine.view().find_claim({{*id, all_gpus}}, any) != claim_handle::none) return false;
  return engine.remove_node(now, *id) && ids_.erase(line.name) > 0;
}

void node_table::list_kinds() {
  kinds_.clear();
  for (const auto& [name, id] : ids_) {
    const node_line& line = nodes_[id].line;
    const load& total = nodes_[id].capacity;
    const auto is_alike = [&](const node_line& kind) {
      return kind.gpus == line.gpus && kind.model == line.model && kind.total == total &&
             kind.threads == line.threads;
    };
    if (std::ranges::any_of(kinds_, is_alike)) continue;
    kinds_.push_back(
        {.gpus = line.gpus, .model = line.model, .total = total, .threads = line.threads});
  }
}

bool node_table::follow(instant now, const std::vector<node_line>& listed, any_scheduler& engine) {
  bool changed = false;
  std::vector<bool> still_there(nodes_.size());
  for (const node_line& line : listed) {
    changed |= remove_if_resized(now, line, engine);
    if (!ids_.contains(line.name)) {
      const node added = priced_node(line, priced_);
      if (!engine.add_node(now, added)) continue;
      enter(added);
      still_there.push_back(false);
      changed = true;
    }
    const node_id id = ids_.at(line.name);
    node_line& known = nodes_[id].line;
    still_there[id] =
        known.gpus == line.gpus && known.model == line.model && known.group == line.group;
    if (still_there[id]) known = line;
  }
  for (node_id id = 0; id < size(); ++id) {
    entry& gone = nodes_[id];
    if (still_there[id] || find(gone.line.name) != id) continue;
    gone.line.health = node_health::closed;
    gone.line.state = "changed or gone";
    if (gone.borrowed != 0 || !engine.remove_node(now, id)) continue;
    ids_.erase(gone.line.name);
    changed = true;
  }
  list_kinds();
  return changed;
}

void node_table::tell_health(instant now, any_scheduler& engine) {
  for (const auto& [name, id] : ids_) {
    entry& known = nodes_[id];
    const bool failed = known.line.health == node_health::down;
    const bool whole = failed || known.line.health == node_health::drained;
    const gpu_mask out = whole ? gpu_run(0, known.line.gpus) : known.borrowed;
    if (out == known.out && failed == known.failed) continue;
    // Each of these is an error only if it would change nothing.
    const gpu_mask back = known.failed ? known.out : known.out & ~out;
    if (back != 0) static_cast<void>(engine.restore(now, id, back));
    if (out != 0)
      static_cast<void>(failed ? engine.fail(now, id, out) : engine.drain(now, id, out));
    known.out = out;
    known.failed = failed;
  }
}

void node_table::set_borrowed(const block& gpus, bool borrowed) {
  for (const slice& part : gpus) {
    gpu_mask& mask = nodes_[part.node].borrowed;
    mask = borrowed ? mask | part.gpus : mask & ~part.gpus;
  }
}

std::optional<node_id> node_table::find(const std::string& name) const {
  const auto found = ids_.find(name);
  return found == ids_.end() ? std::nullopt : std::optional{found->second};
}

std::vector<std::string> node_table::names_of(const block& gpus) const {
  std::vector<std::string> names;
  for (const slice& part : gpus) names.push_back(nodes_[part.node].line.name);
  return names;
}

int node_table::largest(const std::string& model) const {
  int most = 1;
  for (const node_line& kind : kinds_) {
    if (kind.is_of(model)) most = std::max(most, kind.gpus);
  }
  return most;
}

block node_table::as_block(const allocation& granted) const {
  block gpus;
  for (const node_gpus& part : granted) {
    const std::optional<node_id> id = find(part.node);
    if (id) gpus.add({*id, part.gpus & gpu_run(0, nodes_[*id].line.gpus)});
  }
  return gpus;
}

gpu_mask node_table::unheld(const facts& view, node_id node) const {
  const gpu_mask all = gpu_run(0, nodes_[node].line.gpus);
  gpu_mask open = all & ~nodes_[node].borrowed;
  view.each_holder({{node, all}}, [&](const run_record& run) { open &= ~run.gpus.on(node); });
  return open;
}

std::optional<block> node_table::book(const facts& view, job_id job, const block& granted,
                                      const block& chosen) const {
  const auto for_another = [&](const claim_record& claim) { return view[claim.job].id != job; };
  block booked;
  for (const slice& part : granted) {
    const gpu_mask open = unheld(view, part.node);
    const int count = std::popcount(part.gpus);
    if (std::popcount(open) < count) return std::nullopt;
    const auto will_do = [&](gpu_mask gpus) { return std::popcount(gpus & open) == count; };
    const gpu_mask own = chosen.on(part.node);
    const bool promised = !will_do(part.gpus) || view.find_claim({{part.node, part.gpus | own}},
                                                                 for_another) != claim_handle::none;
    if (promised && will_do(own)) {
      booked.add({part.node, own & open});
    } else {
      booked.add({part.node, will_do(part.gpus) ? part.gpus : lowest_gpus(open, count)});
    }
  }
  return booked;
}

std::vector<std::string> node_table::warnings() const {
  std::vector<std::string> lines;
  for (const auto& [name, id] : ids_) {
    const node_line& line = nodes_[id].line;
    if (line.health != node_health::up) {
      lines.push_back(fmt::format("node {} takes no work ({})", name, line.state));
    } else if (!line.total.within(nodes_[id].capacity)) {
      lines.push_back(
          fmt::format("node {} has gained CPUs or memory, which count in full once it is idle or "
                      "allot restarts",
                      name));
    }
  }
  return lines;
}

}  // namespace allot::runtime::slurm
