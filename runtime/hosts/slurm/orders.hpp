#pragma once

#include <functional>

#include "hosts/slurm/mark.hpp"
#include "os/process.hpp"

/// The commands that change something in Slurm. None goes through a shell.
namespace allot::runtime::slurm {

/// Commands to run in turn, up to the first that fails. An order may also be dropped unrun: each
/// cycle gives again whatever Slurm's state still calls for.
struct order {
  std::vector<launch> steps{};
  /// Hears of the last step that ran.
  std::function<void(const command_result&, instant now)> done{};
};

[[nodiscard]] inline bool succeeded(const command_result& result) {
  return result.exit_code == 0 && !result.timed_out;
}

/// One of Slurm's programs, without the variables by which a user changes what they print or do.
[[nodiscard]] launch slurm_command(std::vector<std::string> arguments);

/// Puts a pending job on allot's hold, and undoes any release. `keep` stays as a person's own hold.
[[nodiscard]] order hold(const job_line& line, std::string_view reason, bool keep);

/// Shows a reason on records that are held already.
[[nodiscard]] order show_reason(const std::vector<std::string>& labels, std::string_view reason);

[[nodiscard]] order release(job_id id, const job_line& line, const std::vector<std::string>& nodes);

/// Puts a released job first in Slurm's own queue, which may be stuck behind a job with no GPU.
[[nodiscard]] order boost(job_id id);

/// Sends SIGTERM to the job's steps or, if it has none, to its batch script and all below that.
[[nodiscard]] order give_notice(job_id id, const job_line& line, std::string_view cause,
                                bool comes_back);

/// Writes a line to the job's terminal or its output.
[[nodiscard]] order notify(const job_line& line, const std::string& message);
[[nodiscard]] order requeue(job_id id);
[[nodiscard]] order cancel(job_id id);

/// Leaves a pending job as if allot had never seen it.
[[nodiscard]] order hand_back(const job_line& line);

/// Whether the job exited on allot's notice, and has yet to be requeued.
[[nodiscard]] bool awaits_requeue(const job_line& line);

}  // namespace allot::runtime::slurm
