#pragma once

#include <allot/core/reason.hpp>
#include <string>

#include "hosts/slurm/snapshot.hpp"

/// What allot and its plugin write on a job. Only an administrator can set `AdminComment`, so Slurm
/// itself keeps all that it takes to undo a release, and handing back needs no state of allot's.
namespace allot::runtime::slurm {

/// What its owner asked for and a release overwrites, and what else must outlast the release.
struct own_terms {
  duration time_min{};
  std::int64_t nice = 0;
  std::vector<std::string> nodes{};
  /// Empty unless the release has overwritten them. No time limit is `forever`.
  std::optional<std::vector<std::string>> excluded{};
  std::optional<duration> limit{};
  std::string preference{};
  /// Until its release. Holds make Slurm forget this, so `import` reads it here.
  duration waited{};
  bool expedited = false;
  /// It was released while allot only ordered the queue.
  bool uninterrupted = false;
};

/// As `scontrol` takes it.
[[nodiscard]] std::string limit_text(duration limit);

enum class mark_kind {
  none,
  waiting,      ///< held for allot
  released,     ///< tied to the nodes that allot chose
  interrupted,  ///< given notice, so it must be requeued however it exits
};

[[nodiscard]] mark_kind mark_of(const job_line& line);
[[nodiscard]] inline bool is_tied(const job_line& line) {
  return mark_of(line) == mark_kind::released || mark_of(line) == mark_kind::interrupted;
}
[[nodiscard]] own_terms terms_of(const job_line& line);

/// Whether a job runs under Slurm's terms, on which allot may not interrupt it: it started before
/// the switch, or while allot only ordered the queue.
[[nodiscard]] bool keeps_slurms_terms(const job_line& line);

/// Why a job waits, as a clause.
[[nodiscard]] std::string_view wait_words(cause why);

/// Values for `AdminComment`.
[[nodiscard]] std::string waiting_mark(std::string_view reason, bool expedited);
[[nodiscard]] std::string released_mark(const own_terms& terms, std::string_view warning);
[[nodiscard]] std::string interrupted_mark(std::string_view cause, const own_terms& terms);

/// The plugin leaves these: on a job that it holds, and on one of `srun -I` that it lets pass.
inline constexpr std::string_view new_job_mark = "allot: new";
inline constexpr std::string_view immediate_mark = "allot: immediate";

/// A person's own hold, which the plugin notes at the start of the job's `Comment`.
enum class holder { nobody, owner, administrator };

[[nodiscard]] holder holder_of(const job_line& line);

/// The job's comment, with that holder's sign instead of any that it has.
[[nodiscard]] std::string comment_for(const job_line& line, holder who);

}  // namespace allot::runtime::slurm
