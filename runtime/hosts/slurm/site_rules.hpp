#pragma once

#include <allot/core/time.hpp>
#include <map>
#include <optional>
#include <string>
#include <vector>

/// What a site lets its jobs have, as plain data.
namespace allot::runtime::slurm {

struct partition_line {
  std::string qos{};
  std::optional<duration> max_time{};
  std::optional<duration> default_time{};
  std::int64_t min_nodes = 0;
  std::optional<std::int64_t> max_nodes{};
  /// Lists with commas. An empty one allows all, or denies none.
  std::string allowed_accounts{};
  std::string denied_accounts{};
  std::string allowed_qos{};
  std::string denied_qos{};
  std::string nodes{};
  std::string preempt_mode{};
  /// As Slurm prints it, with all that allot does not read.
  std::string listed{};
};

/// One limit, such as `GrpTRES` on `gres/gpu`. That of a number of jobs or of time has no `tres`.
struct limit_line {
  std::string name{};
  std::string tres{};
  std::int64_t most = 0;
  /// When it was read.
  std::int64_t used = 0;
};

/// An association or a QOS.
struct limit_owner {
  /// Such as `the account vision`.
  std::string title{};
  std::vector<limit_line> limits{};
  /// For an association: its account, and the association of the account above it, or 0.
  std::string account{};
  std::int64_t parent = 0;
  /// For a QOS. Slurm lists its limits for each user and account only once it has had a job.
  std::int64_t priority = 0;
  bool is_complete = true;
};

/// What only `sacctmgr` says of a QOS.
struct qos_traits {
  std::string flags{};
  double limit_factor = 1;

  [[nodiscard]] bool has(std::string_view flag) const {
    return flags.find(flag) != std::string::npos;
  }
};

struct license_line {
  std::int64_t total = 0;
  std::int64_t free = 0;
  std::int64_t reserved = 0;
};

struct site_rules {
  std::map<std::string, partition_line> partitions{};
  std::map<std::int64_t, limit_owner> associations{};
  std::map<std::string, limit_owner> qos{};
  std::map<std::string, qos_traits> traits{};
  std::map<std::string, license_line> licenses{};
};

}  // namespace allot::runtime::slurm
