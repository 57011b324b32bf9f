#include "hosts/slurm/node_filter.hpp"

#include <tuple>

#include "hosts/slurm/job_load.hpp"
#include "hosts/slurm/notation.hpp"

namespace allot::runtime::slurm {
namespace {

/// How long Slurm takes a job with no time limit to last, when it looks at reservations.
constexpr duration open_ended = std::chrono::hours{24 * 365};

bool lists(const std::vector<std::string>& names, const std::string& name) {
  return std::ranges::find(names, name) != names.end();
}

/// A release takes a moment, and a time limit is whole minutes.
constexpr duration release_time = std::chrono::seconds{30};
constexpr duration rounding = std::chrono::minutes{1};

bool is_inside(const reservation_line& reserved, const job_line& line, instant now) {
  return reserved.start <= now && (reserved.is_named_by(line) || reserved.draws(line));
}

/// Whether any work on the node is small enough for the scheduler to leave it beside the job, in
/// the part that the job will take `unasked`.
bool leaves_a_neighbour(const facts& view, const job_record& job, node_id node,
                        const load& unasked) {
  const auto is_small = [&](const load& other) {
    return (other.cpus > 0 && other.cpus <= unasked.cpus) ||
           (other.memory > 0 && other.memory <= unasked.memory);
  };
  const cluster::layout& layout = view.cluster().layout_of(node);
  resources taken = layout.capacity - view.spare_on(node);
  bool found = false;
  view.each_holder({{node, layout.gpus}}, [&](const run_record& run) {
    const int gpus = std::popcount(run.gpus.on(node));
    taken -= run.per_gpu * gpus;
    found |= gpus + job.size.piece() <= layout.size && is_small(counted_for(run.per_gpu, gpus));
  });
  return found || is_small(counted_for(taken, 1));
}

/// Whether a job could have its part of the node with nobody's GPUs, CPUs or memory.
bool has_room(const facts& view, const job_record& job, node_id node) {
  const int part = std::min(job.size.piece(), view.cluster().layout_of(node).size);
  gpu_mask runs = view.open_gpus()[node];
  for (int length = 1; length < part; ++length) runs &= runs >> 1;
  const resources wanted = job.per_gpu * part;
  const resources& spare = view.spare_on(node);
  return runs != 0 && wanted.cpus <= spare.cpus && wanted.memory <= spare.memory;
}

}  // namespace

void node_filter::forget() {
  needs_.clear();
  node_sets_.clear();
  reservations_.clear();
}

void node_filter::refresh(instant now, const facts& view, duration time_to_leave) {
  forget();
  now_ = now;
  time_to_leave_ = time_to_leave;
  const bool by_owner = std::ranges::any_of(seen_.reservations, &reservation_line::is_magnetic);
  node_sets_ = decltype(node_sets_){by_needs{by_owner}};
  free_gpus_.clear();
  for (node_id node = 0; node < nodes_.size(); ++node)
    free_gpus_.push_back(view.cluster().has(node) ? std::popcount(view.free_on(node)) : 0);
  reservations_.resize(nodes_.size());
  for (const reservation_line& next : seen_.reservations) {
    for (const std::string& name : next.nodes) {
      if (const auto node = nodes_.find(name)) reservations_[*node].push_back(&next);
    }
  }
}

bool node_filter::by_needs::operator()(const job_line* left, const job_line* right) const {
  const auto terms = [](const job_line& of) {
    return std::tie(of.gpus, of.min_nodes, of.model, of.each_node.cpus, of.each_node.memory,
                    of.limit, of.time_min, of.can_requeue, of.constraint, of.preference,
                    of.reservation, of.required, of.excluded);
  };
  if (by_owner && (left->user != right->user || left->account != right->account))
    return std::tie(left->user, left->account) < std::tie(right->user, right->account);
  return terms(*left) < terms(*right);
}

/// Whether the job can be gone by then. A resumable one needs only its minimum, and time to leave.
bool node_filter::is_in_time(const job_line& line, instant end) const {
  return now_ + line.limit.value_or(open_ended) <= end ||
         (line.is_resumable() &&
          now_ + release_time + rounding + line.time_min + time_to_leave_ <= end);
}

bool node_filter::reservations_permit(const job_line& line, node_id node) const {
  bool inside = false;
  bool in_the_way = false;
  for (const reservation_line* next : reservations_[node]) {
    if (next->end <= now_) continue;
    if (is_inside(*next, line, now_)) {
      inside = true;
    } else if (!is_in_time(line, next->start)) {
      in_the_way = true;
    }
  }
  if (inside) return true;
  const auto lets_it_out = [&](const reservation_line& own) {
    return own.is_loose && own.is_named_by(line) && (own.is_flexible || own.start <= now_);
  };
  return !in_the_way &&
         (line.reservation.empty() || std::ranges::any_of(seen_.reservations, lets_it_out));
}

std::optional<duration> node_filter::cut_limit(const job_line& line, const block& gpus) const {
  if (!line.is_resumable()) return std::nullopt;
  instant end = line.deadline > now_ ? line.deadline : never;
  for (const slice& part : gpus) {
    for (const reservation_line* next : reservations_.at(part.node)) {
      if (next->start > now_ && !next->is_named_by(line)) end = std::min(end, next->start);
    }
  }
  duration most = forever;
  if (end < now_ + line.limit.value_or(open_ended) + release_time)
    most = std::chrono::floor<std::chrono::minutes>(end - now_ - release_time);
  if (const auto own = seen_.rules.partitions.find(line.partition);
      own != seen_.rules.partitions.end())
    most = std::min(most, own->second.max_time.value_or(forever));
  const bool cuts = most < line.limit.value_or(forever) && most >= line.time_min;
  return cuts ? std::optional{most} : std::nullopt;
}

/// Whether the node has less than the job needs of each, where the job's request does not show it.
bool node_filter::is_too_small(const node_line& node, const job_line& line) const {
  if (line.each_node.within(node.total) || !node.is_of(line.model)) return false;
  // Slurm holds a job to a node's size even where it does not count the memory in use.
  if (!seen_.settings.counts_memory && line.each_node.memory > node.total.memory) return true;
  // A node with less than a full part of the GPUs is asked for that much less.
  const bool is_split = line.min_nodes == 1 && line.gpus > node.gpus;
  return is_split && (line.gpus % node.gpus != 0 || node.gpus < nodes_.largest(line.model));
}

/// A job whose nodes must all be alike gets one kind: one with room for it, or else the largest.
node_filter::node_set node_filter::nodes_for(const job_line& line) const {
  const int widest = nodes_.largest(line.model);
  const int wanted = std::max(line.min_nodes, (line.gpus + widest - 1) / widest);
  const auto merit = [wanted](const node_set& of) {
    return std::pair{of.ready >= wanted, of.gpus};
  };
  if (!line.preference.empty()) {
    if (node_set liked = nodes_meeting(line.preference, line); liked.ready >= wanted) return liked;
  }
  std::optional<node_set> best;
  for (const std::string& kind : alternatives_of(wanted > 1 ? line.constraint : "")) {
    node_set next = nodes_meeting(kind, line);
    if (!best || merit(next) > merit(*best)) best = std::move(next);
  }
  return best ? *std::move(best) : nodes_meeting(line.constraint, line);
}

node_filter::node_set node_filter::nodes_meeting(const std::string& constraint,
                                                 const job_line& line) const {
  node_set found{std::vector<bool>(reservations_.size())};
  for (node_id node = 0; node < reservations_.size(); ++node) {
    const node_line& machine = nodes_[node];
    if (nodes_.find(machine.name) != node) continue;
    const bool suits = machine.health != node_health::closed && !is_too_small(machine, line) &&
                       (line.required.empty() || lists(line.required, machine.name)) &&
                       !lists(line.excluded, machine.name) &&
                       meets_constraint(constraint, machine.features) &&
                       reservations_permit(line, node);
    found.has[node] = suits;
    found.is_all &= suits;
    found.count += suits ? 1 : 0;
    found.gpus += suits ? machine.gpus : 0;
    if (suits && free_gpus_[node] >= std::min(machine.gpus, line.gpus / line.min_nodes))
      ++found.ready;
  }
  return found;
}

const node_filter::needs& node_filter::needs_of(job_id id) const {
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

bool node_filter::has_nodes(job_id id) const {
  const needs& of = needs_of(id);
  const job_line& line = *of.job->line;
  // Why a job is too large for the whole cluster is for the scheduler to say.
  return of.nodes->is_all || (of.nodes->count >= line.min_nodes && of.nodes->gpus >= line.gpus);
}

bool node_filter::permits(const needs& of, node_id node) const {
  return node < of.nodes->has.size() && of.nodes->has[node] &&
         (of.job == nullptr || !lists(of.job->avoided, nodes_[node].name));
}

bool node_filter::permits(job_id id, const block& gpus) const {
  return std::ranges::all_of(gpus,
                             [&](const slice& part) { return permits(needs_of(id), part.node); });
}

/// A job that takes all of a node's CPUs or memory asks for all of the smallest node's. This is
/// what a larger one has beyond that.
load node_filter::unasked(const job_line& line, const job_record& job, int node_gpus,
                          const load& capacity) const {
  const load rest = capacity - counted_for(job.per_gpu, std::min(job.size.piece(), node_gpus));
  return {line.exclusive ? rest.cpus : 0, takes_all_memory(line, seen_.settings) ? rest.memory : 0};
}

bool node_filter::narrows(const job_record& job) const {
  const needs& of = needs_of(job.id);
  if (!of.nodes->is_all) return true;
  if (of.job == nullptr) return false;
  if (!of.job->avoided.empty() || !of.job->doubt.empty()) return true;
  const job_line& line = *of.job->line;
  if (!line.exclusive && !takes_all_memory(line, seen_.settings)) return false;
  return std::ranges::any_of(nodes_.kinds(), [&](const node_line& kind) {
    return kind.is_of(line.model) && !unasked(line, job, kind.gpus, kind.total).within({});
  });
}

bool node_filter::allows(const facts& view, const job_record& job, node_id node) const {
  const needs& of = needs_of(job.id);
  if (!permits(of, node)) return false;
  if (of.job == nullptr) return true;
  if (!of.job->doubt.empty() && !has_room(view, job, node)) return false;
  const load rest = unasked(*of.job->line, job, nodes_[node].gpus, nodes_.capacity(node));
  return rest.within({}) || !leaves_a_neighbour(view, job, node, rest);
}

}  // namespace allot::runtime::slurm
