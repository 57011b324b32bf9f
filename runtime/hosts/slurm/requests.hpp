#pragma once

#include <allot/core/job.hpp>
#include <allot/engine/records.hpp>
#include <allot/runtime/fields.hpp>
#include <map>

#include "daemon/serve_config.hpp"
#include "hosts/slurm/snapshot.hpp"

namespace allot::runtime::slurm {

/// Turns Slurm's jobs into the scheduler's.
class request_maker {
 public:
  explicit request_maker(const serve_config& config) : config_{config} {}

  /// The budget that a Slurm account stands for, and below it the user's own, if there is one.
  [[nodiscard]] const std::string& account_for(const std::string& account, const std::string& user);
  /// Only the first of those.
  [[nodiscard]] std::string budget_for(const std::string& account) const;

  /// `node_gpus` is what an exclusive job is taken to get on each node. CPUs and memory depend on
  /// the nodes, and are left out.
  [[nodiscard]] job<fields> request_for(job_id id, const job_line& line, int node_gpus);

  /// Why allot can never release the job as it stands, apart from the scheduler's own rules.
  [[nodiscard]] std::string objection(const job_line& line, const job<fields>& request) const;

  /// For when the config has changed.
  void forget() { accounts_.clear(); }

 private:
  const serve_config& config_;
  std::map<std::pair<std::string, std::string>, std::string> accounts_;
};

/// How to ask Slurm for a job that allot never ends, as a clause. Empty if this is one.
[[nodiscard]] std::string advice_against_kill(const job_record& job);

/// That its time limit does not protect a job, as a clause for `squeue`. Empty if it needs none.
[[nodiscard]] std::string warning_of_kill(const job_record& job);

[[nodiscard]] bool same_request(const job<fields>& left, const job<fields>& right);

}  // namespace allot::runtime::slurm
