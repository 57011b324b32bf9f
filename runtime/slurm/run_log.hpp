#pragma once

#include <allot/core/past.hpp>
#include <set>

#include "control/database.hpp"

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
};

/// The runs of the ledger's window, which survive a restart.
class run_log {
 public:
  using key = std::pair<job_id, instant>;

  explicit run_log(database& store);

  [[nodiscard]] const std::map<key, run_row>& rows() const { return rows_; }
  [[nodiscard]] const run_row* find(job_id job, instant slurm_start) const;

  /// The row, made if need be, which the next `save` writes.
  run_row& edit(job_id job, instant slurm_start);

  /// What the job's runs so far add up to. `since` stands where they do not say.
  [[nodiscard]] job_past past_of(job_id job, instant since) const;

  /// Writes the changes, and drops runs that ended over `window` ago. After a `storage_error` the
  /// changes are kept for the next try.
  void save(instant now, duration window);

 private:
  database& store_;
  std::map<key, run_row> rows_;
  std::set<key> changed_;
  instant tidied_at_{};
};

}  // namespace allot::runtime::slurm
