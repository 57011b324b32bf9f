#pragma once

#include <set>

#include "formats/sacct_run.hpp"
#include "hosts/slurm/site_state.hpp"
#include "os/database.hpp"

namespace allot::runtime::slurm {

/// One run of one job. Slurm's start time tells a job's runs apart, so a run that allot sees live,
/// after a restart and in `sacct` is still one row, and is charged once.
struct run_row {
  job_id job = 0;
  instant slurm_start{};
  std::string account{};
  std::string user{};
  /// Each times its node's cost.
  double gpus = 0;
  std::optional<instant> funded{};
  std::optional<instant> ended{};
  /// When it was last known to run, to the minute.
  instant seen{};
  /// When its job began to wait, if allot knows.
  std::optional<instant> since{};
  std::optional<instant> signalled{};
  /// For a replica.
  std::string service{};
  std::uint32_t attempt = 0;
  int port = 0;
  /// The time limit to which it is protected, or 0. Empty if allot has yet to judge that.
  std::optional<duration> assured{};
};

[[nodiscard]] inline bool runs_to_its_end(const run_row* row) {
  return row != nullptr && row->assured > duration::zero();
}

/// The runs of the ledger's window, which survive a restart. It charges those that ended while
/// allot was not looking.
class run_log {
 public:
  run_log(site_state& site, database& store);

  /// Charges its own runs, and any `accounted` ones that it lacks. Returns how many it lacked.
  std::size_t seed(const std::vector<sacct_run>& accounted);
  /// Ends and charges the runs that the last daemon left open, and that have ended since.
  void close_runs_missed();
  /// For a job that came and went between two snapshots.
  void charge_if_unseen(job_id id, const job_line& line);

  [[nodiscard]] const run_row* find(job_id job, instant slurm_start) const;

  /// The row, made if need be, which the next `save` writes.
  run_row& edit(job_id job, instant slurm_start);

  /// What the job's runs so far add up to. `since` stands where they do not say.
  [[nodiscard]] job_past past_of(job_id job, instant since) const;

  /// Writes the changes, and drops runs that have left the window. After a `storage_error` the
  /// changes are kept for the next try.
  void save();

 private:
  using key = std::pair<job_id, instant>;

  void charge(const run_row& row) const;
  bool add_past_run(job_id id, const sacct_run& run);

  site_state& site_;
  database& store_;
  std::map<key, run_row> rows_;
  std::set<key> changed_;
  instant tidied_at_{};
};

}  // namespace allot::runtime::slurm
