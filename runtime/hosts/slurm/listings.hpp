#pragma once

#include <map>
#include <span>
#include <string_view>

#include "hosts/slurm/snapshot.hpp"

/// Reads what Slurm's commands print. Each reader throws `bad_answer`.
///
/// Slurm prints job names, comments and paths as their owners gave them, newlines and all. So every
/// query has Slurm end its fields with a `fence`: random text that no job can know.
namespace allot::runtime::slurm {

[[nodiscard]] std::string random_fence();

using column_names = std::span<const std::string_view>;

/// A `--Format` that prints each column in full, and then the fence.
[[nodiscard]] std::string fenced_format(column_names columns, const std::string& fence);

/// One record of such a listing.
struct fenced_row {
  column_names columns{};
  std::vector<std::string_view> fields{};

  /// Empty where Slurm prints `(null)` or `N/A`, and for a column that this release lacks.
  [[nodiscard]] std::string_view operator[](std::string_view column) const;
};

/// Throws `bad_answer` unless the text is whole rows.
[[nodiscard]] std::vector<fenced_row> fenced_rows(std::string_view text, column_names columns,
                                                  const std::string& fence);

/// For `squeue --Format`. Rows of tasks that are still one record in Slurm are read as one.
[[nodiscard]] std::string job_format(const std::string& fence, const dialect& speaks);
[[nodiscard]] std::vector<job_line> read_jobs(std::string_view text, const std::string& fence,
                                              const dialect& speaks);

/// Adds arrays' limits and excluded nodes, from `squeue --format '%A %K %x'`.
void read_pending(std::string_view text, std::vector<job_line>& jobs, const dialect& speaks);

/// An array's limit, from `scontrol show job` on one of its tasks.
[[nodiscard]] int read_throttle(std::string_view text);

/// Adds the output of `squeue --steps --format %i`.
void read_steps(std::string_view text, std::vector<job_line>& jobs);

/// From `scontrol --details show job`, with the fence after each time. A job is left out if text
/// that its owner or its neighbour's chose leaves any doubt about which record is whose.
[[nodiscard]] std::map<std::uint32_t, allocation> read_allocations(std::string_view text,
                                                                   const std::string& fence);

/// The same for a listing of one job, where there is no such doubt.
[[nodiscard]] allocation read_allocation(std::string_view text, const std::string& fence);

/// For `sinfo --Node --Format`.
[[nodiscard]] std::string node_format(const std::string& fence);
[[nodiscard]] std::vector<node_line> read_nodes(std::string_view text, const std::string& fence);

/// Each node's group, from `scontrol show topology`.
[[nodiscard]] std::map<std::string, std::string> read_groups(std::string_view text);

/// From `scontrol --oneliner show reservation`.
[[nodiscard]] std::vector<reservation_line> read_reservations(std::string_view text);

/// From `scontrol show config`.
[[nodiscard]] settings read_settings(std::string_view text);

/// From `scontrol --oneliner show partition`. The first adds one partition's defaults, which go
/// before the site's.
void read_partition(std::string_view text, settings& site);
[[nodiscard]] std::map<std::string, partition_line> read_partitions(std::string_view text);

/// Replaces the associations and QOS, from `scontrol --oneliner show assoc_mgr`.
void read_limits(std::string_view text, site_rules& rules);

/// From `sacctmgr --parsable2 show qos format=Name,Flags,LimitFactor`.
[[nodiscard]] std::map<std::string, qos_traits> read_qos_traits(std::string_view text);

/// From `scontrol --oneliner show licenses`.
[[nodiscard]] std::map<std::string, license_line> read_licenses(std::string_view text);

}  // namespace allot::runtime::slurm
