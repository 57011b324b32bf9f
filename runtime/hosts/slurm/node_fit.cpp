#include "hosts/slurm/node_fit.hpp"

#include <tuple>

#include "hosts/slurm/notation.hpp"

namespace allot::runtime::slurm {
namespace {

constexpr std::int64_t plenty = std::int64_t{1} << 40;

/// How long Slurm takes a job with no time limit to last, when it looks at reservations.
constexpr duration open_ended = std::chrono::hours{24 * 365};

std::int64_t divided_up(std::int64_t amount, std::int64_t parts) {
  return (amount + parts - 1) / parts;
}

bool lists(const std::vector<std::string>& names, const std::string& name) {
  return std::ranges::find(names, name) != names.end();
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

bool reservations_permit(const std::vector<const reservation_line*>& on_node, const job_line& line,
                         instant now) {
  const instant end = now + line.limit.value_or(open_ended);
  const std::vector<std::string_view> own = split(line.reservation, ",");
  bool inside = false;
  bool in_the_way = false;
  for (const reservation_line* next : on_node) {
    if (next->end <= now || next->start >= end) continue;
    in_the_way = true;
    inside |= next->start <= now && std::ranges::count(own, next->name) > 0;
  }
  return own.empty() ? !in_the_way : inside;
}

}  // namespace

node_rule node_fit::rule() const {
  return {std::bind_front(&node_fit::narrows, this), std::bind_front(&node_fit::allows, this)};
}

void node_fit::forget() {
  needs_.clear();
  node_sets_.clear();
  reservations_.clear();
}

void node_fit::refresh(instant now, const facts& view) {
  forget();
  now_ = std::max(now, view.now());
  reservations_.resize(nodes_.size());
  for (const reservation_line& next : seen_.reservations) {
    for (const std::string& name : next.nodes) {
      if (const auto node = nodes_.find(name)) reservations_[*node].push_back(&next);
    }
  }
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
  for (node_id node = 0; node < nodes_.size(); ++node) {
    if (!view.cluster().has(node)) continue;
    const node_line& line = nodes_[node];
    if (!seen_.settings.counts_memory) others_[node].memory = 0;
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

bool node_fit::by_needs::operator()(const job_line* left, const job_line* right) const {
  const auto terms = [](const job_line& of) {
    return std::tie(of.each_node.cpus, of.each_node.memory, of.limit, of.constraint, of.reservation,
                    of.required, of.excluded);
  };
  return terms(*left) < terms(*right);
}

node_fit::node_set node_fit::nodes_for(const job_line& line) const {
  const load least{line.each_node.cpus, seen_.settings.counts_memory ? line.each_node.memory : 0};
  node_set found{std::vector<bool>(reservations_.size())};
  for (node_id node = 0; node < reservations_.size(); ++node) {
    const node_line& machine = nodes_[node];
    if (nodes_.find(machine.name) != node) continue;
    const bool suits = machine.health != node_health::closed && least.within(machine.total) &&
                       (line.required.empty() || lists(line.required, machine.name)) &&
                       !lists(line.excluded, machine.name) &&
                       meets_constraint(line.constraint, machine.features) &&
                       reservations_permit(reservations_[node], line, now_);
    found.has[node] = suits;
    found.is_all &= suits;
    found.count += suits ? 1 : 0;
    found.gpus += suits ? machine.gpus : 0;
  }
  return found;
}

node_fit::needs& node_fit::needs_of(job_id id) const {
  static const job_line replica;
  needs& made = needs_[id];
  if (made.nodes != nullptr) return made;
  const auto found = jobs_.find(id);
  if (found != jobs_.end() && found->second.line != nullptr) made.job = &found->second;
  const job_line* line = made.job != nullptr ? made.job->line : &replica;
  const auto [set, is_new] = node_sets_.try_emplace(line);
  if (is_new) set->second = nodes_for(*line);
  made.nodes = &set->second;
  return made;
}

bool node_fit::has_nodes(job_id id) const {
  const needs& of = needs_of(id);
  const job_line& line = *of.job->line;
  // Why a job is too large for the whole cluster is for the scheduler to say.
  return of.nodes->is_all || (of.nodes->count >= line.min_nodes && of.nodes->gpus >= line.gpus);
}

/// A replica with no record counts as the least that a job can take.
load node_fit::load_of(job_id id, int gpus, node_id node) const {
  const tracked_job* job = needs_of(id).job;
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

bool node_fit::is_demanding(const needs& of, int gpus) const {
  if (!of.nodes->is_all) return true;
  if (of.job == nullptr) return spare_per_gpu_.cpus < 1;
  const job_line& line = *of.job->line;
  if (line.exclusive || !of.job->avoided.empty()) return true;
  const load taken = load_on(line, gpus, {.total = {plenty, plenty}, .threads = most_threads_});
  return taken.cpus > spare_per_gpu_.cpus * gpus ||
         (seen_.settings.counts_memory && taken.memory > spare_per_gpu_.memory * gpus);
}

bool node_fit::narrows(const job_record& job) const {
  needs& of = needs_of(job.id);
  if (!of.narrows) of.narrows = is_demanding(of, job.size.piece());
  return *of.narrows;
}

bool node_fit::permits(const needs& of, node_id node) const {
  if (node >= of.nodes->has.size() || !of.nodes->has[node]) return false;
  return of.job == nullptr || (!lists(of.job->avoided, nodes_[node].name) &&
                               (!of.job->line->exclusive || others_[node].cpus <= 0));
}

bool node_fit::allows(const facts& view, const job_record& job, node_id node) const {
  if (!permits(needs_of(job.id), node)) return false;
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
  return std::ranges::all_of(gpus, [&](const slice& part) {
    return permits(needs_of(id), part.node) &&
           (others_[part.node] + load_of_runs(view, part.node)).within(nodes_[part.node].total);
  });
}

}  // namespace allot::runtime::slurm
