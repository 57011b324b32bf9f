#pragma once

#include <allot/runtime/detail/config.hpp>
#include <allot/sim/figures.hpp>
#include <allot/sim/schedule.hpp>

#include "formats/workload.hpp"
#include "support/catch.hpp"

namespace allot::test {

/// One line of a table of jobs.
struct entry {
  std::string name{};
  instant submit{};
  duration length = 1000h;
  int gpus = 1;
  std::string account = "default";
  std::optional<duration> min_runtime{};
  double priority = 1;
  bool resumable = true;
  std::string user{};
  std::string model{};
  int nodes = 0;
  std::optional<duration> estimate{};
  std::optional<duration> time_limit{};
  double cpus = 0;
  double memory_gib = 0;
};

/// A small scenario, replayed through a ready-made scheduler. Every replay is audited.
class trial {
 public:
  trial(int nodes, int gpus) : trial{cluster::uniform(nodes, gpus, "H100")} {}
  explicit trial(cluster machines) { setup.machines = std::move(machines); }

  runtime::config setup;
  runtime::workload load;
  sim::schedule done;
  sim::figures figures;

  void add(const entry& job);
  /// Adds `count` copies, named `name0` and so on, submitted `gap` apart.
  void add(int count, entry job, duration gap = {});
  void serve(const service& options);

  void run(const std::string& policy = "fair-share");
  /// Stops at `until`.
  void run(instant until, const std::string& policy = "fair-share");
  [[nodiscard]] explanation why(const std::string& name, instant at,
                                const std::string& policy = "fair-share") const;

  [[nodiscard]] job_id id(const std::string& name) const;
  [[nodiscard]] std::vector<sim::row> runs(const std::string& name) const;
  /// Of the job's first run; `never` if it has none.
  [[nodiscard]] instant start(const std::string& name) const;
  [[nodiscard]] instant notice(const std::string& name) const;
  [[nodiscard]] std::string gpus(const std::string& name, std::size_t run = 0) const;
  /// Why it was rejected; empty if it was not.
  [[nodiscard]] std::string rejection(const std::string& name) const;
  [[nodiscard]] const sim::account_figures& account(const std::string& name) const;
  /// The GPUs that an account's jobs hold, and that a service serves on.
  [[nodiscard]] int held(const std::string& account, instant at) const;
  [[nodiscard]] int serving(std::size_t service, instant at) const;
  [[nodiscard]] int notices() const;
};

}  // namespace allot::test
