#pragma once

#include "control/host.hpp"
#include "import/sacct_runs.hpp"
#include "slurm/node_fit.hpp"
#include "slurm/orders.hpp"
#include "slurm/requests.hpp"
#include "slurm/run_log.hpp"
#include "slurm/shadow_log.hpp"

namespace allot::runtime::slurm {

struct bridge_options {
  std::string partition{};
  /// Gives no orders, and notes what it would have done.
  bool shadow = false;
  /// A file that holds `replica_script`.
  std::string script_file{};
  /// The config's own `[[nodes]]`, which give costs.
  cluster priced{};
  settings slurm_settings{};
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
  bridge(bridge&&) = delete;
  bridge& operator=(const bridge&) = delete;
  bridge& operator=(bridge&&) = delete;
  ~bridge() = default;

  [[nodiscard]] any_scheduler& scheduler() {
    fit_.return_to_present();
    return *engine_;
  }

  /// Fills the ledger from allot's own log, and from any `accounted` runs that this lacks. Call it
  /// once, before the first cycle. Returns how many of those were new.
  std::size_t seed(instant now, const std::vector<sacct_run>& accounted);

  /// One cycle. The most urgent orders come first, and each is good until the next cycle.
  [[nodiscard]] std::vector<order> reconcile(instant now, snapshot seen);

  /// Whether Slurm should have news soon, as after a release.
  [[nodiscard]] bool expects_news() const { return expects_news_; }

  /// For when the config has been replaced.
  void reloaded(instant now);

  [[nodiscard]] std::vector<job_entry> entries(bool ended) const;
  [[nodiscard]] std::optional<job_entry> entry(job_id id) const;
  [[nodiscard]] std::vector<std::string> warnings() const;
  [[nodiscard]] const shadow_log& shadow() const { return shadow_; }

 private:
  /// A replica that the scheduler has started, and that Slurm does not have yet.
  struct new_replica {
    live_run run;
    replica_role role;
  };

  // bridge.cpp
  [[nodiscard]] config padded_setup() const;
  void take_in(snapshot seen);
  [[nodiscard]] bool is_ours(const job_line& line) const;
  [[nodiscard]] job<fields> request_for(job_id id, const job_line& line);
  [[nodiscard]] job_entry entry_for(job_id id, const tracked_job& job) const;

  // follow_runs.cpp
  void settle_runs();
  void settle(job_id id, tracked_job& job);
  void end_run(job_id id, tracked_job& job);
  void revoke(tracked_job& job);
  void stall(job_id id, tracked_job& job);
  [[nodiscard]] bool is_unbooked(const tracked_job& job) const;
  void adopt_runs();
  void adopt(job_id id, tracked_job& job, const std::optional<live_run>& planned);
  [[nodiscard]] std::optional<run_id> enrol(job_id id, tracked_job& job, const found_run& found,
                                            const std::optional<live_run>& planned);
  [[nodiscard]] std::optional<block> make_room(job_id id, const block& granted,
                                               const block& chosen);

  // past_runs.cpp
  void charge(const run_row& row);
  bool add_past_run(job_id id, const sacct_run& run);
  void close_runs_missed();
  void charge_if_unseen(job_id id, const job_line& line);

  // follow_queue.cpp
  void follow_queue();
  [[nodiscard]] std::string obstacle(job_id id, tracked_job& job);
  void enqueue(job_id id, tracked_job& job);
  void withdraw(job_id id, tracked_job& job);
  void order_holds();
  void order_reasons();

  // decisions.cpp
  void decide();
  void accept(const decision& next);
  void accept_for_replica(const decision& next);
  void order_release(job_id id, tracked_job& job);
  void order_stop(job_id id, tracked_job& job);
  void order_replica(const new_replica& replica);
  void order_runs();
  void imagine();

  const serve_config& config_;
  bridge_options options_;
  snapshot seen_;
  job_table jobs_;
  node_table nodes_;
  node_fit fit_{seen_, nodes_, jobs_};
  std::unique_ptr<any_scheduler> engine_;
  request_maker requests_{config_};
  run_log log_;
  shadow_log shadow_;

  instant now_{};
  bool is_first_cycle_ = true;
  bool expects_news_ = false;
  std::vector<order> orders_;
  /// For each array, the most tasks that may run at once. Slurm lists it only with waiting tasks.
  std::map<std::uint32_t, int> throttles_;
  std::vector<new_replica> new_replicas_;
  /// When each service that has lost a replica may submit another.
  std::map<job_id, instant> relaunch_at_;
  std::string storage_trouble_;
};

}  // namespace allot::runtime::slurm
