#include "slurm/node_fit.hpp"

#include "slurm/notation.hpp"

namespace allot::runtime::slurm {
namespace {

constexpr std::int64_t plenty = std::int64_t{1} << 40;

/// How long Slurm takes a job with no time limit to last, when it looks at reservations.
constexpr duration open_ended = std::chrono::hours{24 * 365};

std::int64_t divided_up(std::int64_t amount, std::int64_t parts) {
  return (amount + parts - 1) / parts;
}

bool lists(const std::vector<std::string>& names, const std::string& name) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

/// What a job takes on a node that gives it `gpus` of its GPUs.
load load_on(const job_line& line, int gpus, const node_line& node) {
  const auto part = [&](std::int64_t load::*what) {
    const std::int64_t share = divided_up(line.total.*what * gpus, std::max(line.gpus, gpus));
    return std::max({line.each_node.*what, line.each_gpu.*what * gpus,
                     line.exclusive ? line.total.*what / line.min_nodes : share});
  };
  const bool all_memory = line.each_node.memory == 0 && line.each_gpu.memory == 0;
  return {divided_up(part(&load::cpus), node.threads) * node.threads,
          all_memory ? node.total.memory : part(&load::memory)};
}

bool reservations_permit(const std::vector<reservation_line>& all, const job_line& line,
                         const std::string& node, instant now) {
  const instant end = now + line.limit.value_or(open_ended);
  const std::vector<std::string_view> own = split(line.reservation, ",");
  bool inside = false;
  bool in_the_way = false;
  for (const reservation_line& next : all) {
    if (next.end <= now || next.start >= end || !lists(next.nodes, node)) continue;
    in_the_way = true;
    inside |= next.start <= now && std::count(own.begin(), own.end(), next.name) > 0;
  }
  return own.empty() ? !in_the_way : inside;
}

}  // namespace

node_rule node_fit::rule() const {
  return {[this](const job_record& job) { return narrows(job); },
          [this](const facts& view, const job_record& job, node_id node) {
            return allows(view, job, node);
          }};
}

void node_fit::refresh(const facts& view) {
  others_.clear();
  for (node_id node = 0; node < nodes_.size(); ++node) others_.push_back(nodes_[node].allocated);
  for (const auto& [id, job] : jobs_) {
    if (!job.run || job.run->is_starting() || job.replica) continue;
    for (const slice& part : job.run->gpus) {
      others_[part.node] = others_[part.node] - load_of(id, std::popcount(part.gpus), part.node);
    }
  }
  spare_per_gpu_ = {plenty, plenty};
  most_threads_ = 1;
  all_open_ = seen_.reservations.empty();
  for (node_id node = 0; node < nodes_.size(); ++node) {
    if (!view.cluster().has(node)) continue;
    const node_line& line = nodes_[node];
    if (!seen_.settings.counts_memory) others_[node].memory = 0;
    all_open_ &= line.health != node_health::closed;
    most_threads_ = std::max(most_threads_, line.threads);
    const auto spread = [&](const load& room, int gpus) {
      if (gpus == 0) return;
      spare_per_gpu_ = {std::min(spare_per_gpu_.cpus, room.cpus / gpus),
                        std::min(spare_per_gpu_.memory, room.memory / gpus)};
    };
    const load room = line.total - others_[node];
    spread(room, std::popcount(view.healthy_on(node)));
    spread(room - load_of_runs(view, node), std::popcount(view.free_on(node)));
  }
}

const tracked_job* node_fit::find(job_id id) const {
  const auto found = jobs_.find(id);
  return found != jobs_.end() && found->second.line != nullptr ? &found->second : nullptr;
}

/// A replica has no record until it is submitted, so it counts as the least that a job can take.
load node_fit::load_of(job_id id, int gpus, node_id node) const {
  const tracked_job* job = find(id);
  load taken = job != nullptr ? load_on(*job->line, gpus, nodes_[node]) : load{1, 0};
  if (!seen_.settings.counts_memory) taken.memory = 0;
  return taken;
}

load node_fit::load_of_runs(const facts& view, node_id node) const {
  load taken;
  view.each_holder({{node, gpu_run(0, nodes_[node].gpus)}}, [&](const run_record& run) {
    // What a running replica takes is among `others_`.
    if (run.is_replica()) return;
    taken = taken + load_of(run.id.job, std::popcount(run.gpus.on(node)), node);
  });
  return taken;
}

bool node_fit::narrows(const job_record& job) const {
  const tracked_job* found = find(job.id);
  if (!all_open_) return true;
  if (found == nullptr) return spare_per_gpu_.cpus < 1;
  const job_line& line = *found->line;
  if (line.exclusive || !line.constraint.empty() || !line.reservation.empty() ||
      !line.required.empty() || !line.excluded.empty() || !found->shunned.empty()) {
    return true;
  }
  const int gpus = job.size.piece();
  const load taken = load_on(line, gpus, {.total = {plenty, plenty}, .threads = most_threads_});
  return taken.cpus > spare_per_gpu_.cpus * gpus ||
         (seen_.settings.counts_memory && taken.memory > spare_per_gpu_.memory * gpus);
}

bool node_fit::permits(job_id id, node_id node, instant now) const {
  static const job_line replica;
  const node_line& machine = nodes_[node];
  const tracked_job* job = find(id);
  const job_line& line = job != nullptr ? *job->line : replica;
  return machine.health != node_health::closed &&
         (job == nullptr || !lists(job->shunned, machine.name)) &&
         (line.required.empty() || lists(line.required, machine.name)) &&
         !lists(line.excluded, machine.name) && (!line.exclusive || others_[node].cpus <= 0) &&
         meets_constraint(line.constraint, machine.features) &&
         reservations_permit(seen_.reservations, line, machine.name, now);
}

bool node_fit::allows(const facts& view, const job_record& job, node_id node) const {
  if (node >= others_.size() || !permits(job.id, node, view.now())) return false;
  const node_line& machine = nodes_[node];
  const int gpus = std::min(job.size.piece(), machine.gpus);
  const load wanted = load_of(job.id, gpus, node);
  // If runs must go to free its GPUs, their part of the CPUs and memory comes free too.
  const int free = std::popcount(view.free_on(node));
  const int held = std::popcount(view.healthy_on(node)) - free;
  const int staying = std::max(held - std::max(gpus - free, 0), 0);
  load runs = staying == 0 && held > 0 ? load{} : load_of_runs(view, node);
  if (held > 0) runs = {runs.cpus * staying / held, runs.memory * staying / held};
  return wanted.within(machine.total) && (others_[node] + runs + wanted).within(machine.total);
}

bool node_fit::has_room(const facts& view, job_id id, const block& gpus) const {
  return std::all_of(gpus.begin(), gpus.end(), [&](const slice& part) {
    return permits(id, part.node, view.now()) &&
           (others_[part.node] + load_of_runs(view, part.node)).within(nodes_[part.node].total);
  });
}

}  // namespace allot::runtime::slurm
