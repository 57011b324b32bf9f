#pragma once

#include <functional>
#include <list>

#include "hosts/slurm/orders.hpp"
#include "hosts/slurm/snapshot.hpp"

namespace allot::test {

namespace slurm = runtime::slurm;

/// A small model of slurmctld with allot's plugin, for faults that are slow or hard to cause in the
/// real one. It knows the commands that allot gives, and counts GPUs, CPUs and memory.
class fake_slurm {
 public:
  struct run {
    std::uint32_t job = 0;
    int gpus = 0;
    instant start{};
    std::optional<instant> signalled{};
    std::optional<instant> end{};
  };

  /// Each has 8 GPUs, 16 CPUs and 64,000 MB. They are called n1, n2 and so on.
  explicit fake_slurm(int node_count);

  /// Fills in what Slurm would: 1 CPU and 1,000 MB on each node, unless the job says more. The job
  /// ends by itself after `work` in one run.
  std::uint32_t submit(slurm::job_line line, duration work = forever);
  [[nodiscard]] slurm::job_line& job(std::uint32_t number);
  void finish(std::uint32_t number, const std::string& state);
  /// As `scontrol update` does. A memory of 0 is all of a node's.
  void set_each_node(std::uint32_t number, const slurm::load& each);
  void set_limit(std::uint32_t number, std::optional<duration> limit);

  /// Lets a second pass: jobs end, and those that are not held start.
  void tick();
  [[nodiscard]] slurm::snapshot look() const;
  runtime::command_result execute(const runtime::launch& what);

  instant now = std::chrono::hours{500'000};
  /// What is `allocated` on these belongs to jobs that are not listed.
  std::vector<slurm::node_line> nodes;
  std::vector<slurm::reservation_line> reservations;
  slurm::settings settings;
  slurm::site_rules rules;
  /// Every job's.
  std::string script;
  std::list<slurm::job_line> jobs;
  std::vector<run> runs;
  /// How often a job that was not held found no room.
  int passed_over = 0;
  bool starts_jobs = true;
  std::uint32_t never_starts = 0;
  bool jobs_exit_on_notice = true;
  /// How long a job runs on past its limit.
  duration overtime = std::chrono::seconds{20};
  /// It takes the highest free GPUs of a node, since allot would take the lowest.
  bool picks_highest = true;

 private:
  void update(slurm::job_line& line, const std::string& change);
  void try_start(slurm::job_line& line);
  void stop(slurm::job_line& line);
  [[nodiscard]] gpu_mask free_on(const slurm::node_line& node) const;
  [[nodiscard]] slurm::load allocated_on(const slurm::node_line& node) const;
  [[nodiscard]] slurm::load needed_on(const slurm::node_line& node, const slurm::job_line& line,
                                      int gpus) const;

  std::uint32_t last_number_ = 0;
  std::map<std::uint32_t, duration> work_;
};

}  // namespace allot::test
