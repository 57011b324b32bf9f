#pragma once

#include "hosts/slurm/pending_queue.hpp"
#include "os/database.hpp"

namespace allot::runtime::slurm {

/// What allot would have done with each job, beside what Slurm did. Of each kind of event only a
/// job's first counts, and is also told on stderr. Writing throws `storage_error`.
class shadow_log {
 public:
  shadow_log(const site_state& site, database& store);

  /// Asks a copy of the scheduler what it would do now, from the state that Slurm has really made.
  void compare(const pending_queue& queue, bool is_first_cycle);
  /// Drops the jobs that are older than `keep`, at most once an hour.
  void prune();

  [[nodiscard]] std::string report(bool as_json) const;

 private:
  void would_start(job_id id, instant time, const block& gpus);
  void would_interrupt(job_id id, std::string_view cause, std::optional<job_id> winner);
  /// `cause` is why allot would still keep it waiting, if it would.
  void slurm_started(job_id id, const job_line& line, std::string_view cause);
  /// Runs an UPDATE on the job's row, which it makes if need be. False if nothing changed.
  bool note(job_id id, std::string_view sql, std::initializer_list<sql_value> values);

  const site_state& site_;
  database& store_;
  instant forgotten_before_{};
};

}  // namespace allot::runtime::slurm
