#pragma once

#include <algorithm>
#include <allot/core/block.hpp>
#include <allot/core/time.hpp>
#include <optional>
#include <string>
#include <vector>

#include "hosts/slurm/dialect.hpp"
#include "hosts/slurm/notation.hpp"
#include "hosts/slurm/site_rules.hpp"

/// What Slurm reports, as plain data.
namespace allot::runtime::slurm {

inline constexpr double megabytes_in_gib = 1024;

/// CPUs, and memory in megabytes.
struct load {
  std::int64_t cpus = 0;
  std::int64_t memory = 0;

  [[nodiscard]] double memory_gib() const { return static_cast<double>(memory) / megabytes_in_gib; }
  [[nodiscard]] bool within(const load& room) const {
    return cpus <= room.cpus && memory <= room.memory;
  }
  load& operator+=(const load& more) { return *this = *this + more; }
  friend load operator+(const load& left, const load& right) {
    return {left.cpus + right.cpus, left.memory + right.memory};
  }
  friend load operator-(const load& left, const load& right) {
    return {left.cpus - right.cpus, left.memory - right.memory};
  }
  friend bool operator==(const load&, const load&) = default;
};

/// Each takes the CPUs and the memory on their own.
[[nodiscard]] inline load larger(const load& left, const load& right) {
  return {std::max(left.cpus, right.cpus), std::max(left.memory, right.memory)};
}
[[nodiscard]] inline load smaller(const load& left, const load& right) {
  return {std::min(left.cpus, right.cpus), std::min(left.memory, right.memory)};
}

/// The GPUs that a job holds on one node, by Slurm's indices, and its CPUs and memory there.
struct node_gpus {
  std::string node{};
  gpu_mask gpus = 0;
  load held{};

  friend bool operator==(const node_gpus&, const node_gpus&) = default;
};

using allocation = std::vector<node_gpus>;

/// Slurm's many job states, by what they mean for GPUs. A `completing` job still holds them.
enum class stage { pending, running, completing, ended };

/// One of Slurm's job records: a job, a task of an array, or all of an array's untouched tasks.
struct job_line {
  std::uint32_t number = 0;
  /// The id of its array, or 0; its tasks; and the most that may run at once, or 0.
  std::uint32_t array = 0;
  std::vector<std::uint32_t> tasks{};
  int throttle = 0;

  std::string name{};
  std::string user{};
  std::string account{};
  std::string partition{};
  std::string comment{};
  std::string admin_comment{};
  std::string qos{};
  std::int64_t association = 0;

  slurm::stage stage = slurm::stage::pending;
  /// Slurm's own words, such as `CANCELLED` and `JobHeldAdmin`.
  std::string state{};
  std::string reason{};
  bool held = false;
  std::int64_t nice = 0;
  bool is_batch = false;
  /// A batch job that allows a requeue.
  bool can_requeue = false;
  bool was_requeued = false;
  bool exclusive = false;
  bool heterogeneous = false;
  int exit_code = 0;

  /// What it asks for.
  int gpus = 0;
  std::string model{};
  int gpus_each_node = 0;
  /// Whether it asks for generic resources by the node, as with `--gres`, and for GPUs by the task.
  bool asks_by_node = false;
  bool asks_by_task = false;
  /// As in `--ntasks`.
  int processes = 1;
  /// It may have given `--ntasks-per-gpu`, which no listing shows, to a Slurm that
  /// `recounts_tasks`.
  bool may_lose_tasks = false;
  int min_nodes = 1;
  int max_nodes = 1;
  /// Slurm's estimate, for a job that gives no `-N`.
  int nodes_for_tasks = 1;
  load total{};
  /// All that it asks for or has, such as `cpu=8,mem=16G,node=1,gres/gpu=2`.
  std::string resources{};
  std::string licenses{};
  /// The least on each node. The memory may be for each CPU instead, and 0 may mean all.
  load each_node{};
  load each_gpu{};
  std::string dependency{};
  std::string constraint{};
  std::string preference{};
  std::string reservation{};
  std::vector<std::string> required{};
  std::vector<std::string> excluded{};
  std::optional<duration> limit{};
  duration time_min{};

  /// Whole seconds since 1970, or 0 where Slurm has none.
  instant submitted{};
  instant eligible{};
  instant start{};
  instant end{};
  instant deadline{};

  /// Where it runs, or last ran.
  std::vector<std::string> nodes{};
  /// For a running job that takes GPUs; empty until Slurm has told.
  std::optional<allocation> granted{};
  /// Whether an `srun` is going in it.
  bool has_steps = false;

  /// By its listing. A release moves its `--time-min` into its mark.
  [[nodiscard]] bool is_resumable() const { return can_requeue && time_min > duration::zero(); }
  /// An exclusive job gets all the GPUs of its nodes, whatever it asks for.
  [[nodiscard]] bool takes_gpus() const { return gpus > 0 || exclusive; }
};

/// A `closed` node takes no new work for now, but its jobs are left alone.
enum class node_health { up, closed, drained, down };

struct node_line {
  std::string name{};
  int gpus = 0;
  std::string model{};
  /// The switches above it, from the top, such as `spine/rack-a`.
  std::string group{};
  node_health health = node_health::up;
  std::string state{};
  std::vector<std::string> features{};
  load total{};
  load allocated{};
  /// Slurm hands out whole cores of this many CPUs.
  int threads = 1;
  std::string address{};

  /// An empty model stands for any.
  [[nodiscard]] bool is_of(const std::string& wanted) const {
    return wanted.empty() || model == wanted;
  }
};

struct reservation_line {
  std::string name{};
  instant start{};
  instant end{};
  std::vector<std::string> nodes{};
  /// Empty unless it is for one account.
  std::string account{};
  /// Its nodes are its own, from a time that does not float.
  bool is_firm = true;
  /// Fewer than its nodes have, if it reserves only some cores.
  std::int64_t cpus = 0;
  /// Its jobs may use other nodes too; and with `FLEX`, other times.
  bool is_loose = false;
  bool is_flexible = false;
  /// With `MAGNETIC`: the users and accounts whose jobs join it unasked, with commas between.
  std::string drawn_users{};
  std::string drawn_accounts{};

  [[nodiscard]] bool is_named_by(const job_line& job) const {
    return is_listed(job.reservation, name);
  }
  [[nodiscard]] bool is_magnetic() const { return !drawn_users.empty() || !drawn_accounts.empty(); }
  [[nodiscard]] bool draws(const job_line& job) const {
    return job.reservation.empty() && is_magnetic() &&
           (drawn_users.empty() || is_listed(drawn_users, job.user)) &&
           (drawn_accounts.empty() || is_listed(drawn_accounts, job.account));
  }
};

/// What allot needs of `slurm.conf`.
struct settings {
  /// From a job's last SIGTERM to its SIGKILL.
  duration kill_wait = std::chrono::seconds{30};
  /// For how long Slurm may put off a look at a job that has been released.
  duration scheduling_delay{};
  bool counts_memory = true;
  bool has_plugin = true;
  /// What a job of the partition gets if it does not say, or 0.
  load each_gpu{};
  std::int64_t memory_each_cpu = 0;
  dialect speaks{};
  /// As under `topology/block`.
  bool has_blocks = false;
  std::map<std::string, std::string, std::less<>> all{};

  /// Empty if it is not set.
  [[nodiscard]] std::string_view operator[](std::string_view key) const {
    const auto found = all.find(key);
    return found == all.end() ? std::string_view{} : found->second;
  }
  [[nodiscard]] bool has(std::string_view key, std::string_view word) const {
    return (*this)[key].find(word) != std::string_view::npos;
  }
  [[nodiscard]] bool has_accounting() const { return has("AccountingStorageType", "slurmdbd"); }
  [[nodiscard]] bool enforces_limits() const { return has("AccountingStorageEnforce", "limits"); }
};

struct snapshot {
  slurm::settings settings{};
  /// The jobs of every partition, with those that ended within `MinJobAge`.
  std::vector<job_line> jobs{};
  /// The nodes of allot's partition that have GPUs.
  std::vector<node_line> nodes{};
  std::vector<reservation_line> reservations{};
  site_rules rules{};
};

}  // namespace allot::runtime::slurm
