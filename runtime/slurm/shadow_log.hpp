#pragma once

#include "control/database.hpp"
#include "slurm/snapshot.hpp"

namespace allot::runtime::slurm {

/// What allot would have done with each job, beside what Slurm did. Of each kind of event only a
/// job's first counts, and is also told on stderr. Writing throws `storage_error`.
class shadow_log {
 public:
  explicit shadow_log(database& store);

  void would_start(job_id id, const job_line& line, instant time, const std::string& nodes);
  void would_interrupt(job_id id, const job_line& line, instant time, std::string_view cause,
                       const std::string& in_favour_of);
  /// `cause` is why allot would still keep it waiting, if it would.
  void slurm_started(job_id id, const job_line& line, const std::string& nodes,
                     std::string_view cause);

  /// Drops the jobs of before that time, at most once an hour.
  void forget_before(instant time);

  [[nodiscard]] std::string report(bool as_json) const;

 private:
  /// Runs an UPDATE on the job's row, which it makes if need be. False if nothing changed.
  bool note(job_id id, const job_line& line, std::string_view sql,
            std::initializer_list<sql_value> values);

  database& store_;
  instant forgotten_before_{};
};

}  // namespace allot::runtime::slurm
