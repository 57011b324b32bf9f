#include "hosts/slurm/surveyor.hpp"

#include "hosts/slurm/listings.hpp"
#include "hosts/slurm/notation.hpp"
#include "hosts/slurm/task.hpp"

namespace allot::runtime::slurm {
namespace {

/// Up to this many new runs, a query for each costs Slurm less than a listing of all jobs.
constexpr std::size_t few_runs = 4;

constexpr duration settings_life = std::chrono::minutes{1};
constexpr duration throttle_life = std::chrono::seconds{10};

/// A large site's limits are slow to list. They are kept for this many times as long as that took.
constexpr int limits_life_factor = 20;

/// Other users can read a process's arguments, but not its environment, so fences go there.
launch with_variable(launch what, std::string_view name, const std::string& value) {
  set_variable(what.environment, name, value);
  return what;
}

launch show(std::vector<std::string> what) {
  what.insert(what.begin(), {"scontrol", "--all", "--oneliner", "show"});
  return slurm_command(std::move(what));
}

/// Slurm counts the nodes that a job's tasks need, but not those that its GPUs need.
void count_nodes(job_line& job, const std::vector<node_line>& nodes) {
  const int needed = std::min(job.nodes_for_tasks, job.processes);
  if (job.stage != stage::pending || needed <= job.min_nodes) return;
  const auto has_room = [&](const node_line& node) {
    return node.is_of(job.model) && std::int64_t{node.gpus} * needed >= job.gpus;
  };
  if (job.gpus_each_node > 0) job.gpus = job.gpus_each_node * needed;
  if (job.gpus_each_node > 0 || std::ranges::any_of(nodes, has_room)) job.min_nodes = needed;
}

}  // namespace

void surveyor::begin() {
  found_ = {};
  to_ask_.clear();
  if (wall_time() - settings_read_at_ < settings_life) return ask_about_jobs();
  to_ask_.push_back({slurm_command({"squeue", "--version"}), [this](const std::string& text) {
                       speaks_ = read_dialect(text);
                       ask_about_settings();
                     }});
}

std::optional<query> surveyor::next() {
  if (to_ask_.empty()) return std::nullopt;
  query first = std::move(to_ask_.front());
  to_ask_.pop_front();
  return first;
}

void surveyor::ask_about_settings() {
  to_ask_.push_back(
      {slurm_command({"scontrol", "show", "config"}), [this](const std::string& text) {
         settings_ = read_settings(text);
         settings_.speaks = speaks_;
         settings_read_at_ = wall_time();
         traits_due_ = settings_.enforces_limits();
         ask_about_jobs();
       }});
}

void surveyor::ask_about_jobs() {
  const std::string fence = random_fence();
  const bool whole = speaks_.lists_array_records();
  to_ask_.push_back({with_variable(slurm_command({"squeue", "--noheader", "--all", "--states=all",
                                                  whole ? "--array-unique" : "--array"}),
                                   "SQUEUE_FORMAT2", job_format(fence, speaks_)),
                     [this, fence](const std::string& text) {
                       found_.jobs = read_jobs(text, fence, speaks_);
                       ask_about_allocations(false);
                       ask_about_rules();
                     }});
  std::vector<std::string> pending{"squeue", "--noheader", "--states=pending",
                                   "--partition=" + partition_, "--format=%A %K %x"};
  if (whole) pending.emplace_back("--array-unique");
  to_ask_.push_back({slurm_command(std::move(pending)), [this](const std::string& text) {
                       read_pending(text, found_.jobs, speaks_);
                       if (!speaks_.lists_array_records()) ask_about_throttles();
                     }});
  to_ask_.push_back({slurm_command({"squeue", "--noheader", "--all", "--steps", "--format=%i"}),
                     [this](const std::string& text) { read_steps(text, found_.jobs); }});
  to_ask_.push_back({slurm_command({"sinfo", "--noheader", "--Node", "--partition=" + partition_,
                                    "--Format=" + node_format("~~")}),
                     [this](const std::string& text) {
                       found_.nodes = read_nodes(text, "~~");
                       if (has_rules_) ask_about_groups();
                     }});
  to_ask_.push_back({show({"reservation"}), [this](const std::string& text) {
                       found_.reservations = read_reservations(text);
                     }});
}

/// Where squeue merges an array's records, their limit is lost, and only scontrol has it.
void surveyor::ask_about_throttles() {
  std::map<std::uint32_t, int> records;
  for (const job_line& job : found_.jobs) {
    if (job.stage == stage::pending && job.array != 0) ++records[job.array];
  }
  std::erase_if(throttles_, [&](const auto& entry) { return !records.contains(entry.first); });
  std::size_t refreshed = 0;
  for (job_line& job : found_.jobs) {
    if (job.stage != stage::pending || job.partition != partition_ || job.array == 0) continue;
    const auto [known, is_new] = throttles_.try_emplace(job.array);
    throttle& kept = known->second;
    const bool is_unmerged = job.number == job.array && records[job.array] == 1;
    if (job.throttle > 0 || (is_unmerged && kept.most == 0)) {
      kept = {job.throttle, wall_time()};
      continue;
    }
    if (!is_new && (wall_time() - kept.read_at < throttle_life || ++refreshed > few_runs)) continue;
    kept.read_at = wall_time();
    to_ask_.push_back({show({"job", label_of(ids_of(job).back())}),
                       [&kept](const std::string& text) { kept.most = read_throttle(text); },
                       true});
  }
}

partition_line surveyor::own_partition() const {
  const auto own = rules_.partitions.find(partition_);
  return own != rules_.partitions.end() ? own->second : partition_line{};
}

void surveyor::ask_about_groups() {
  const auto is_new = [&](const node_line& node) { return !groups_.contains(node.name); };
  if (std::ranges::none_of(found_.nodes, is_new)) return;
  std::vector<std::string> command{"scontrol", "show", "topology"};
  if (const std::string own{value_of(own_partition().listed, "Topology")};
      !own.empty() && own != "(null)")
    command.emplace_back(own);
  to_ask_.push_back({slurm_command(std::move(command)), [this](const std::string& text) {
                       groups_ = read_groups(text);
                       has_blocks_ = text.find("BlockName=") != std::string::npos;
                       for (const node_line& node : found_.nodes) groups_.try_emplace(node.name);
                     }});
}

/// These matter only to jobs that wait.
void surveyor::ask_about_rules() {
  bool any_waits = !has_rules_;
  bool wants_licenses = false;
  for (const job_line& job : found_.jobs) {
    if (job.stage != stage::pending || job.partition != partition_) continue;
    any_waits = true;
    wants_licenses |= !job.licenses.empty();
  }
  if (!any_waits) return;
  to_ask_.push_back({show({"partition"}), [this](const std::string& text) {
                       rules_.partitions = read_partitions(text);
                       if (!std::exchange(has_rules_, true)) ask_about_groups();
                     }});
  if (wants_licenses) {
    to_ask_.push_back({show({"licenses"}),
                       [this](const std::string& text) { rules_.licenses = read_licenses(text); }});
  }
  if (settings_.has_accounting() && wall_time() >= limits_due_at_) {
    const bool needs_accounts = settings_.enforces_limits() ||
                                !own_partition().allowed_accounts.empty() ||
                                !own_partition().denied_accounts.empty();
    to_ask_.push_back({show({"assoc_mgr", needs_accounts ? "flags=assoc,qos" : "flags=qos"}),
                       [this](const std::string& text) {
                         read_limits(text, rules_);
                         limits_due_at_ = wall_time() + limits_life_factor * last_took_;
                       }});
  }
  if (std::exchange(traits_due_, false)) {
    to_ask_.push_back({slurm_command({"sacctmgr", "--noheader", "--parsable2", "show", "qos",
                                      "format=Name,Flags,LimitFactor"}),
                       [this](const std::string& text) { rules_.traits = read_qos_traits(text); },
                       true});
  }
}

void surveyor::ask_about_allocations(bool one_by_one) {
  std::vector<const job_line*> unknown;
  for (const job_line& job : found_.jobs) {
    if (job.stage != stage::running || !job.takes_gpus()) continue;
    if (!allocations_.contains({job.number, job.start})) unknown.push_back(&job);
  }
  const std::string fence = random_fence();
  const auto details = [&](std::vector<std::string> which) {
    which.insert(which.begin(), {"scontrol", "--all", "--details", "show", "job"});
    return with_variable(slurm_command(std::move(which)), "SLURM_TIME_FORMAT", "%s" + fence);
  };
  // A job that has ended meanwhile shows no GPUs. If it does run, the next survey asks again.
  const auto keep = [this](const job_line& job, allocation gpus) {
    if (!gpus.empty() || job.gpus == 0) allocations_[{job.number, job.start}] = std::move(gpus);
  };
  if (unknown.size() > few_runs && !one_by_one) {
    to_ask_.push_back({details({}), [this, fence, unknown, keep](const std::string& text) {
                         auto all = read_allocations(text, fence);
                         for (const job_line* job : unknown) {
                           if (all.contains(job->number)) keep(*job, std::move(all[job->number]));
                         }
                         ask_about_allocations(true);
                       }});
    return;
  }
  for (const job_line* job : unknown) {
    to_ask_.push_back(
        {details({label_of(*job)}),
         [fence, job, keep](const std::string& text) { keep(*job, read_allocation(text, fence)); },
         true});
  }
}

snapshot surveyor::take() {
  found_.settings = settings_;
  found_.settings.has_blocks = has_blocks_;
  read_partition(own_partition().listed, found_.settings);
  found_.rules = rules_;
  for (node_line& node : found_.nodes) node.group = groups_[node.name];
  decltype(allocations_) current;
  for (job_line& job : found_.jobs) {
    count_nodes(job, found_.nodes);
    if (const auto known = throttles_.find(job.array); known != throttles_.end())
      job.throttle = known->second.most;
    const auto known = allocations_.find({job.number, job.start});
    if (job.stage != stage::running || known == allocations_.end()) continue;
    job.granted = known->second;
    current.insert(*known);
  }
  allocations_ = std::move(current);
  return std::exchange(found_, {});
}

}  // namespace allot::runtime::slurm
