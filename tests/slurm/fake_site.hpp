#pragma once

#include "hosts/slurm/bridge.hpp"
#include "slurm/fake_slurm.hpp"
#include "support/catch.hpp"
#include "support/scratch.hpp"

namespace allot::test {

/// What becomes of one command.
enum class fate { works, fails, works_but_times_out };

/// A bridge before a `fake_slurm`, with one cycle each second.
struct fake_site {
  explicit fake_site(int nodes, const std::string& config_text = "") : cluster{nodes} {
    files.write("allot.toml", config_text);
    config = runtime::read_serve_config((files.folder() / "allot.toml").string(),
                                        slurm::as_cluster(cluster.nodes, {}), cluster.now);
    restart();
  }

  void restart(bool shadow = false, const std::vector<runtime::sacct_run>& accounted = {}) {
    bridge.reset();
    bridge = std::make_unique<slurm::bridge>(
        config, store, slurm::bridge_options{.partition = "gpu", .shadow = shadow});
    bridge->seed(cluster.now, accounted);
  }

  void carry_out(const slurm::order& next) {
    runtime::command_result result;
    for (const runtime::launch& step : next.steps) {
      ++commands;
      const fate chosen = fate_of(step);
      result = chosen == fate::fails ? runtime::command_result{1} : cluster.execute(step);
      result.timed_out = chosen == fate::works_but_times_out;
      if (!slurm::succeeded(result)) break;
    }
    if (next.done) next.done(result, cluster.now);
  }

  void pass(duration time) {
    for (const instant end = cluster.now + time; cluster.now < end;) {
      for (const slurm::order& next : bridge->reconcile(cluster.now, cluster.look())) {
        carry_out(next);
      }
      cluster.tick();
    }
  }

  void pass_without_allot(duration time) {
    for (const instant end = cluster.now + time; cluster.now < end;) cluster.tick();
  }

  [[nodiscard]] const std::string& state(std::uint32_t job) { return cluster.job(job).state; }

  /// The ledger's figure, for a top-level account.
  [[nodiscard]] double gpu_seconds(const std::string& account) const {
    for (const runtime::account_usage& next : bridge->scheduler().usage()) {
      if (next.account == account) return 3600 * next.used_gpu_hours.value_or(0);
    }
    return 0;
  }

  fake_slurm cluster;
  scratch files;
  runtime::serve_config config;
  runtime::database store{(files.folder() / "allot.db").string()};
  std::unique_ptr<slurm::bridge> bridge;
  std::function<fate(const runtime::launch&)> fate_of = [](const runtime::launch& /*what*/) {
    return fate::works;
  };
  int commands = 0;
};

}  // namespace allot::test
