#include "hosts/slurm/job_load.hpp"

#include <algorithm>

namespace allot::runtime::slurm {
namespace {

/// More than any node has, and little enough that no product here overflows.
constexpr std::int64_t absurd = std::int64_t{1} << 30;

std::int64_t divided_up(std::int64_t amount, std::int64_t parts) {
  return (amount + parts - 1) / parts;
}

/// An exclusive job's `part` has more GPUs than it asked for.
std::int64_t asked_among(const job_line& line, int part) {
  return std::min<std::int64_t>(part, divided_up(line.gpus, line.min_nodes));
}

std::int64_t cpus_on(const job_line& line, int part, int gpus, const settings& site) {
  const std::int64_t tasks = std::max(line.processes, line.min_nodes);
  const std::int64_t total = std::min(line.total.cpus, absurd);
  const std::int64_t for_tasks = divided_up(total * divided_up(tasks * part, gpus), tasks);
  // The site's default gives way to --cpus-per-task, which shows as more CPUs than tasks.
  const bool by_default = line.each_gpu.cpus == 0 && total <= tasks;
  const std::int64_t each_gpu = by_default ? site.each_gpu.cpus : line.each_gpu.cpus;
  return std::min(std::max({line.each_node.cpus, for_tasks, each_gpu * asked_among(line, part)}),
                  absurd);
}

/// Slurm lists --mem and --mem-per-cpu alike. The total tells them apart, unless the job has one
/// CPU on each node so far.
bool asks_memory_by_cpu(const job_line& line, const settings& site) {
  if (line.total.cpus <= line.min_nodes) return line.each_node.memory == site.memory_each_cpu;
  return line.total.memory / line.total.cpus == line.each_node.memory;
}

std::int64_t memory_on(const job_line& line, int part, std::int64_t cpus, const settings& site) {
  if (line.each_gpu.memory > 0) return line.each_gpu.memory * asked_among(line, part);
  if (line.each_node.memory == 0) return site.each_gpu.memory * asked_among(line, part);
  return std::min(line.each_node.memory, absurd) * (asks_memory_by_cpu(line, site) ? cpus : 1);
}

/// What Slurm would give the job on a node that has `part` of its `gpus`.
load load_on(const node_line& node, const job_line& line, int part, int gpus,
             const settings& site) {
  load taken{divided_up(cpus_on(line, part, gpus, site), node.threads) * node.threads, 0};
  if (site.counts_memory) taken.memory = std::min(memory_on(line, part, taken.cpus, site), absurd);
  if (takes_all_memory(line, site)) taken.memory = node.total.memory;
  if (line.exclusive) taken.cpus = std::max(taken.cpus, node.total.cpus);
  return taken;
}

/// The request for `gpus` that comes to no more than `there` on a node that has `part` of them.
load scaled(const load& there, int part, int gpus) {
  return {there.cpus * gpus / part, there.memory * gpus / part};
}

}  // namespace

bool takes_all_memory(const job_line& line, const settings& site) {
  // Until a job starts, Slurm lists the site's default by the GPU as it does --mem=0.
  return site.counts_memory && line.each_node.memory == 0 && line.each_gpu.memory == 0 &&
         site.each_gpu.memory == 0;
}

load load_to_ask(const job_line& line, int gpus, const node_table& nodes, const settings& site) {
  const int piece = gpus / line.min_nodes;
  const int widest = nodes.largest(line.model);
  load wanted;
  load unmet;
  std::optional<load> room;
  for (const node_line& node : nodes.kinds()) {
    // A job is split only if no node has all its GPUs.
    if (!node.is_of(line.model) || (node.gpus < piece && piece <= widest)) continue;
    const int part = std::min(piece, node.gpus);
    const load there = load_on(node, line, part, gpus, site);
    if (!there.within(node.total)) {
      // Rounded up, so that the scheduler too finds it more than the node has.
      unmet = larger(unmet,
                     {divided_up(there.cpus * gpus, part), divided_up(there.memory * gpus, part)});
      continue;
    }
    wanted = larger(wanted, scaled(there, part, gpus));
    // What a job takes by the node weighs most on the node that has the rest of its GPUs.
    if (const int rest = piece % part; rest > 0)
      wanted = larger(wanted, scaled(load_on(node, line, rest, gpus, site), rest, gpus));
    const load all = scaled(node.total, part, gpus);
    room = smaller(room.value_or(all), all);
  }
  return room ? smaller(wanted, *room) : unmet;
}

load load_of_run(const allocation& granted, const node_table& nodes) {
  const int gpus = nodes.as_block(granted).count();
  load heaviest;
  std::optional<load> shared;
  for (const node_gpus& part : granted) {
    const std::optional<node_id> node = nodes.find(part.node);
    if (!node) continue;
    const load all = scaled(part.held, std::popcount(part.gpus), gpus);
    heaviest = larger(heaviest, all);
    if (std::popcount(part.gpus) < nodes[*node].gpus) shared = smaller(shared.value_or(all), all);
  }
  return shared.value_or(heaviest);
}

load counted_for(const resources& per_gpu, int gpus) {
  const auto whole = [gpus](std::int64_t each, double units) {
    return std::llround(std::ceil(static_cast<double>(each * gpus) * units / resource_scale));
  };
  return {whole(per_gpu.cpus, 1), whole(per_gpu.memory, megabytes_in_gib)};
}

}  // namespace allot::runtime::slurm
