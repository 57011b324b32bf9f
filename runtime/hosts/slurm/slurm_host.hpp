#pragma once

#include "daemon/command_handler.hpp"
#include "hosts/slurm/bridge.hpp"
#include "hosts/slurm/client.hpp"
#include "hosts/slurm/task.hpp"

namespace allot::runtime::slurm {

/// Keeps the cycle going on a daemon's loop: survey, reconcile, carry out, pause.
class slurm_host final : public host {
 public:
  slurm_host(daemon_base& base, const bridge_options& options);

  /// Fills the ledger, and starts with a snapshot that is already at hand.
  void start(const std::vector<sacct_run>& accounted, snapshot first);

  [[nodiscard]] any_scheduler& scheduler() override { return bridge_.scheduler(); }
  [[nodiscard]] replica_roster& roster() override { return bridge_.roster(); }
  /// A cycle is never more than a second away.
  void wake() override {}
  [[nodiscard]] std::vector<job_entry> jobs(bool ended) override { return bridge_.entries(ended); }
  [[nodiscard]] std::optional<job_entry> find_job(job_id id) override { return bridge_.entry(id); }
  [[nodiscard]] std::string label(job_id id) const override { return label_of(id); }
  [[nodiscard]] std::optional<job_id> id_of(std::string_view label) const override {
    return id_of_label(label);
  }
  void handle(request& asked) override;
  void check(const serve_config& next) const override;
  void reloaded() override { bridge_.reloaded(wall_time()); }
  [[nodiscard]] std::vector<std::string> warnings() const override;
  [[nodiscard]] std::vector<metric> metrics() const override;

 private:
  void survey();
  void act_on(snapshot seen);
  void check_replicas();
  void end_cycle(const std::string& trouble);

  event_loop& loop_;
  const serve_config& config_;
  bridge bridge_;
  client slurm_;
  subscription next_cycle_;
  std::map<job_id, subscription> health_checks_;
  std::string trouble_;
  std::int64_t cycles_ = 0;
  instant cycle_began_{};
  duration cycle_time_{};
};

}  // namespace allot::runtime::slurm
