#include <fmt/core.h>

#include <iomanip>
#include <sstream>

#include "study/import/imported.hpp"

namespace allot::runtime {
namespace {

/// For a name with no control characters.
std::string toml_string(std::string_view name) {
  return (std::ostringstream{} << std::quoted(name)).str();
}

std::string nodes_section(const node_guess& group) {
  std::string text = "\n";
  for (const std::string& reason : group.reasons) text += "# " + reason + "\n";
  text += fmt::format("[[nodes]]\ncount = {}\ngpus = {}\n", group.count, group.gpus);
  return group.model.empty() ? text : text + "model = " + toml_string(group.model) + "\n";
}

std::string budgets_section(const budget_guess& budgets) {
  std::string text =
      budgets.from_sshare
          ? "\n# The weights of sshare, for the accounts and users that had jobs.\n"
          : "\n# Each weight is the account's percentage of the trace's GPU time: what it got, "
            "which\n"
            "# may not be what it was owed. allot import --shares reads Slurm's own.\n";
  text += "# Siblings split their parent by weight; \"35%\" would be a share of the cluster.\n";
  text += "[budgets]\n";
  for (const auto& [account, weight] : budgets.weights) {
    text += fmt::format("{} = {}\n", toml_string(account), weight);
  }
  return text;
}

std::string time_slice_section(duration max_min_runtime) {
  return fmt::format(R"(
[time_slice]
# A run is protected for its job's time limit, but for no longer than this, unless it cannot
# checkpoint and that limit is within max_time_limit.
max_min_runtime = "{}"
# GPUs that would idle are lent, free of charge, to jobs that can checkpoint.
lend_idle = true
)",
                     to_string(max_min_runtime));
}

std::string service_section(const service_demand& service, replica_size replica) {
  return fmt::format(R"(
[[services]]
name = {}
# One replica serves a rate of {}.
gpus_per_replica = {}
# Assumed: how long a replica takes to load.
warmup = "2m"
# The rates cover this long, and then begin again.
repeat = "{}"
)",
                     toml_string(service.name), replica.rate, replica.gpus,
                     to_string(service.curve.repeat));
}

constexpr std::string_view job_keys = R"(jobs = "jobs.csv"
# A trace does not say which jobs can checkpoint. Those with no `resumable` of their own are
# assumed to. With false, a job runs to its time_limit; one that is interrupted ends unfinished.
resumable = true
# Assumed: the time to save on notice, and the time to load again.
checkpoint = "60s"
restart = "120s"
# A lower max_min_runtime shortens the jobs' own, and refuses none.
cap_min_runtime = true
)";

}  // namespace

std::string scenario_text(const imported& found) {
  std::string text =
      "# Written by allot import. The cluster and the shares are inferred, so correct them where\n"
      "# you know better. A replay knows no limits on users, partitions or CPUs, so its jobs may\n"
      "# wait less than the real ones did. allot compare replays this folder.\n"
      "policy = \"fair-share\"\n";
  if (!found.history) {
    text += fmt::format("until = \"{}\"\n", to_string(found.services.front().curve.repeat));
  }
  for (const node_guess& group : found.nodes) text += nodes_section(group);
  if (found.history) {
    text += budgets_section(found.budgets) + time_slice_section(found.max_min_runtime);
  }
  for (const service_demand& service : found.services) {
    text += service_section(service, found.replica);
  }
  text += "\n[workload]\n";
  if (!found.services.empty()) text += "demand = \"demand.csv\"\n";
  if (found.history) text += job_keys;
  return text;
}

}  // namespace allot::runtime
