#pragma once

#include "daemon/host.hpp"
#include "hosts/slurm/booked_nodes.hpp"
#include "hosts/slurm/dispatcher.hpp"
#include "hosts/slurm/other_work.hpp"
#include "hosts/slurm/shadow_log.hpp"

namespace allot::runtime::slurm {

/// Where to ask a replica how it is.
struct health_check {
  job_id job = 0;
  std::string address{};
  int port = 0;
  std::string path{};
};

/// Reconciles what Slurm reports with what the scheduler decides. It runs no command and reads no
/// clock: a snapshot and the time go in, and orders come out.
///
/// Orders follow from the state that Slurm is in, not from what was ordered before. So one that is
/// lost, refused or overtaken is simply given again, or not, by the next cycle.
class bridge {
 public:
  bridge(const serve_config& config, database& store, bridge_options options);
  bridge(const bridge&) = delete;
  bridge& operator=(const bridge&) = delete;

  [[nodiscard]] any_scheduler& scheduler() const { return *site_.scheduler; }
  [[nodiscard]] replica_roster& roster() { return site_.roster; }

  /// Fills the ledger from allot's own log, and from any `accounted` runs that this lacks. Call it
  /// once, before the first cycle. Returns how many of those were new.
  std::size_t seed(instant now, const std::vector<sacct_run>& accounted);

  /// One cycle. The most urgent orders come first, and each is good until the next cycle.
  [[nodiscard]] std::vector<order> reconcile(instant now, snapshot seen);

  /// Whether Slurm should have news soon, as after a release.
  [[nodiscard]] bool expects_news() const { return expects_news_; }

  /// Those that are due. Pass each one's result to `checked`.
  [[nodiscard]] std::vector<health_check> health_checks() const;
  void checked(instant now, job_id replica, bool healthy);

  /// For when the config has been replaced.
  void reloaded(instant now);

  [[nodiscard]] std::vector<job_entry> entries(bool ended) const;
  [[nodiscard]] std::optional<job_entry> entry(job_id id) const;
  /// The file that the replica on that port writes to.
  [[nodiscard]] std::string output_of(int port) const;
  [[nodiscard]] std::vector<std::string> warnings() const;
  [[nodiscard]] const shadow_log& shadow() const { return shadow_; }

 private:
  void take_in(snapshot seen);
  void follow_nodes_and_queue();
  void try_to_store(const std::function<void()>& write);
  void review_replicas(instant now);
  [[nodiscard]] job_entry entry_for(job_id id, const tracked_job& job) const;

  site_state site_;
  run_log log_;
  shadow_log shadow_;
  other_work others_{site_};
  booked_nodes bookings_{site_};
  pending_queue queue_{site_};
  replica_submitter replicas_{site_};
  run_tracker runs_{site_, log_, queue_, replicas_};
  dispatcher dispatcher_{site_, log_, replicas_, runs_};
  bool is_first_cycle_ = true;
  bool expects_news_ = false;
  std::string storage_trouble_;
};

}  // namespace allot::runtime::slurm
