#pragma once

#include <allot/core/reason.hpp>
#include <csignal>

#include "os/process.hpp"
#include "protocol/message.hpp"
#include "topology/affinity.hpp"

/// What a daemon and a supervisor tell each other. A supervisor outlives its daemon, so a newer
/// daemon must still read its report, and write commands that it knows.
namespace allot::runtime {

/// What to run, and on which terms.
struct run_order {
  launch what{.environment = {}};
  mode_t umask = 022;
  affinity near{};
  /// What its job asked for; 0 for no limit.
  double cpus = 0;
  double memory_gib = 0;
  /// The folders of the cgroups that it is to run in, which go when it has ended.
  std::vector<std::string> cgroups{};
  /// When its log is cut; 0 for never.
  std::int64_t max_log_bytes = 0;
  /// Its stdin is a pty, to be its controlling terminal.
  bool terminal = false;
  /// How long to wait before starting it.
  duration delay{};
  std::optional<duration> time_limit{};
  duration grace{};
  int notice_signal = SIGTERM;
  /// If set, nothing is run: the order is for a deputy to this supervisor.
  pid_t deputy_for = 0;

  [[nodiscard]] message encode() const;
  [[nodiscard]] static run_order decode(const message& body);
};

/// Reasons for a notice, besides the scheduler's causes.
inline constexpr std::string_view time_limit_notice = "time_limit";
inline constexpr std::string_view shutdown_notice = "shutdown";
inline constexpr std::string_view unhealthy_notice = "unhealthy";

inline constexpr const char* time_limit_reason = "it reached its time limit";

/// The scheduler's cause of a notice, as a clause.
[[nodiscard]] std::string notice_reason(cause why);

/// Such as `SIGUSR1`.
[[nodiscard]] std::string signal_name(int number);

/// The line that tells a supervisor to give notice.
[[nodiscard]] std::string notice_command(std::string_view why, duration grace);

/// What has become of a run so far.
struct run_report {
  /// The daemon writes this many bytes ahead, so that a full disk cannot lose an exit code.
  static constexpr std::size_t size = 1024;

  pid_t supervisor = 0;
  /// It gives notice in order, which a supervisor of release 1 does not.
  bool orderly = false;
  /// Its time limit can be changed.
  bool takes_limits = false;
  /// Set before the program is started. If it is not, the program has not run.
  bool started = false;
  /// Why it was given notice. Empty if its program ended before any.
  std::string notice{};
  std::optional<instant> deadline{};
  /// When the last of its processes had gone.
  std::optional<instant> ended{};
  int exit_code = 0;
  /// The kernel killed one of its processes for want of memory.
  bool out_of_memory = false;
  /// Why the program could not be started.
  std::string trouble{};

  /// `cause::none` for a notice that is not the scheduler's.
  [[nodiscard]] cause why() const;
  /// Why it was given notice, as a clause.
  [[nodiscard]] std::string reason() const;

  /// How a run that is over ended, as a clause.
  [[nodiscard]] std::string ending() const;
  /// What `out_of_memory` means, as a clause.
  [[nodiscard]] static std::string memory_reason();

  [[nodiscard]] bool write(int file) const;
  [[nodiscard]] static run_report decode(std::string bytes);
};

}  // namespace allot::runtime
