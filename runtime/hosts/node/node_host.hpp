#pragma once

#include "hosts/node/attached_runs.hpp"
#include "hosts/node/gpu_watch.hpp"
#include "hosts/node/history.hpp"
#include "hosts/node/job_changes.hpp"
#include "hosts/node/replica_manager.hpp"

namespace allot::runtime {

/// Hosts a scheduler on one machine: its pieces deliver events, and this carries out the decisions.
class node_host final : public host {
 public:
  node_host(daemon_base& base, topology& machine, const containment& fences);

  /// Takes up where the last daemon left off.
  void recover();
  /// After the loop has stopped. It decides nothing more, so that events stop coming.
  void wind_down();

  [[nodiscard]] any_scheduler& scheduler() override { return *node_.scheduler; }
  [[nodiscard]] replica_roster& roster() override { return replicas_.roster(); }
  void wake() override;
  [[nodiscard]] std::vector<job_entry> jobs(bool ended) override;
  [[nodiscard]] gradual<std::deque<job_entry>> stored_jobs() override {
    return jobs_.stored_entries();
  }
  [[nodiscard]] std::optional<job_entry> find_job(job_id id) override { return jobs_.entry(id); }
  [[nodiscard]] std::optional<job_entry> ended_replica(
      const std::string& service, std::optional<std::int64_t> number) override {
    return replicas_.ended_entry(service, number);
  }
  void handle(request& asked) override;
  [[nodiscard]] bool takes_bookings() const override { return true; }
  void check(const serve_config& next) const override;
  void reloaded() override;
  void refresh(const std::function<void()>& then) override { gpus_.after_reading(then); }
  [[nodiscard]] std::vector<gpu_entry> gpus() const override { return gpus_.entries(); }
  [[nodiscard]] gradual<hours_by_account> unfunded_since(instant from) override {
    return unfunded_hours_since(node_.store, from);
  }
  [[nodiscard]] std::vector<std::string> warnings() const override;
  [[nodiscard]] std::vector<metric> metrics() const override;

 private:
  void decide();
  void carry_out(const decision& next);

  node_state node_;
  job_manager jobs_{node_};
  replica_manager replicas_{node_};
  run_manager runs_{node_, jobs_, replicas_};
  gpu_watch gpus_{node_, runs_};
  job_requests requests_{node_, jobs_};
  job_changes changes_{node_, jobs_, requests_};
  attached_runs attached_{node_, jobs_, requests_};
  bool awake_ = false;
  bool winding_down_ = false;
  subscription alarm_;
};

}  // namespace allot::runtime
