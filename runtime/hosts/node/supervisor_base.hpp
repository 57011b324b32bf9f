#pragma once

#include "hosts/node/notice.hpp"
#include "hosts/node/run_order.hpp"
#include "protocol/wire.hpp"

namespace allot::runtime {

/// What a supervisor and a deputy share: they obey the daemon, give notice, and enforce the time
/// limit and the grace.
class supervisor_base {
 public:
  virtual ~supervisor_base() = default;

 protected:
  /// Takes the first three files: the FIFO, the report and the log.
  explicit supervisor_base(parcel& given);

  /// Deadlines use this clock, which nobody can set.
  [[nodiscard]] static instant steady_time();

  /// Sleeps until a command or a signal comes, `lifeline` breaks, or something is due.
  void await(instant until = never, int lifeline = -1);
  void obey();
  /// Does what is due.
  void enforce();

  void start_clock();
  /// For what a program leaves behind when it ends by itself.
  void end_leftovers();
  /// Writes the report. Only the news of a start is worth failing for.
  bool save();
  /// Adds a line of allot's own. A full disk costs only that.
  void log(const std::string& line) const;
  void limit_log();

  [[nodiscard]] virtual bool program_runs() const = 0;
  /// Called just before the run's first notice.
  virtual void take_charge(const std::string& /*why*/, duration /*grace*/) {}

  run_order order_;
  run_report report_{.supervisor = ::getpid(), .orderly = true, .takes_limits = true};
  /// It leads the run's first process group.
  pid_t program_ = 0;

 private:
  void give_notice(const std::string& why, duration grace);
  void log_notice(int signal, duration grace) const;

  /// The run's processes are its descendants.
  pid_t root_ = order_.deputy_for != 0 ? order_.deputy_for : ::getpid();
  descriptor commands_;
  descriptor report_file_;
  descriptor log_;
  descriptor signals_;
  std::optional<notice> notice_;
  std::optional<instant> clock_started_;
  instant limit_at_ = never;
  instant log_check_at_ = never;
  instant look_at_ = never;
  instant kill_at_ = never;
};

/// Runs a deputy, which gives notice in the place of a supervisor from release 1, which would
/// signal every process at once. That one stays the parent of the run, and records its exit, but is
/// paused from the notice until the last process has gone.
///
/// The order names the supervisor. With it come a FIFO, a report and the log, as for a supervisor,
/// and then the daemon's end of that supervisor's FIFO.
void run_deputy(parcel given);

}  // namespace allot::runtime
