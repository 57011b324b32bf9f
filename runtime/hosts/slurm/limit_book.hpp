#pragma once

#include <allot/engine/facts.hpp>
#include <set>
#include <unordered_map>

#include "hosts/slurm/tracked_job.hpp"

namespace allot::runtime::slurm {

/// What Slurm would say to a job for its limits and licenses, each as a clause or empty.
struct limit_verdict {
  /// It would not start the job.
  std::string objection{};
  /// It probably would not. An administrator's exception, for one, does not show.
  std::string doubt{};
};

/// Counts jobs against the limits of associations, QOS and partitions, and against licenses, as
/// Slurm's `acct_policy` does.
class limit_book {
 public:
  limit_book(const snapshot& seen, const job_table& jobs) : seen_{seen}, jobs_{jobs} {}

  /// Call the first before a snapshot is replaced, and the second after.
  void forget();
  void refresh();

  /// Beside the jobs that Slurm runs.
  [[nodiscard]] limit_verdict judge(const job_line& line) const;

  /// The scheduler's gate: beside those too that are starting, or for which GPUs are claimed.
  [[nodiscard]] std::optional<refusal> refuse(const facts& view, const job_record& job) const;

 private:
  /// What the running jobs have of one limit. Slurm counts a node once, however many share it.
  struct tally {
    std::int64_t used = 0;
    std::set<std::string> nodes{};
  };

  /// A limit that counts a job. It does not bind if a QOS has set the same one before it.
  struct rule {
    const limit_owner* owner = nullptr;
    const limit_line* limit = nullptr;
    std::int64_t most = 0;
    /// Null unless several jobs share the limit.
    tally* shared = nullptr;
    bool binds = true;
    bool is_sure = true;
  };

  struct rule_set {
    std::vector<rule> rules{};
    bool is_complete = true;
  };

  [[nodiscard]] const rule_set& rules_for(const job_line& line) const;
  void add_rules(const limit_owner& owner, const job_line& line, bool is_above,
                 rule_set& made) const;
  [[nodiscard]] qos_traits traits_of(const std::string& qos) const;
  void weigh(const rule& next, const job_line& line, limit_verdict& verdict) const;
  [[nodiscard]] std::int64_t amount(const job_line& line, std::string_view tres) const;
  [[nodiscard]] bool is_under_any(const job_line& line, const std::string& accounts) const;
  [[nodiscard]] std::string doubt_of_partition(const job_line& line) const;
  [[nodiscard]] std::string lacking_license(const job_line& line,
                                            const std::vector<const job_line*>& coming) const;
  [[nodiscard]] std::vector<const job_line*> coming_beside(const facts& view, job_id job) const;

  const snapshot& seen_;
  const job_table& jobs_;
  using standing = std::tuple<std::int64_t, std::string, std::string, std::string, std::string>;
  mutable std::map<standing, rule_set, std::less<>> rule_sets_;
  mutable std::map<std::pair<const limit_line*, std::string>, tally> tallies_;
};

}  // namespace allot::runtime::slurm
