#pragma once

#include <array>
#include <memory>

#include "hosts/node/run_order.hpp"
#include "os/descriptor.hpp"

namespace allot::runtime {

/// The daemon's end of one supervisor: a FIFO and a report, in a folder that only it can enter.
class run_link {
 public:
  run_link() = default;

  /// Makes the files of a new run. Throws `std::system_error`.
  [[nodiscard]] static run_link create(std::string path);
  /// Finds those that another daemon made.
  [[nodiscard]] static run_link find(std::string path);

  /// Becomes ready when the supervisor has gone. -1 if it had gone before it was found.
  [[nodiscard]] int lifeline() const { return commands_.get(); }

  /// Empty if the file has gone. It includes a notice that a deputy gave.
  [[nodiscard]] std::optional<run_report> report() const;

  /// The variable that the run's processes carry, for when their supervisor is killed.
  [[nodiscard]] std::string mark() const { return "ALLOT_RUN=" + path_; }

  void give_notice(std::string_view why, duration grace) const;
  void signal(int number) const;
  /// Counts from the program's start. Only for a supervisor whose report `takes_limits`.
  void set_time_limit(duration from_start) const;

  /// Null unless the supervisor has had one.
  [[nodiscard]] const run_link* deputy() const { return deputy_.get(); }
  /// Wakes the supervisor, in case a deputy that has gone left it paused.
  void resume() const;

  void remove_files() const;

 private:
  friend class launcher;

  /// False if nobody reads it.
  [[nodiscard]] bool send_line(const std::string& line) const;

  std::string path_;
  descriptor commands_;
  /// The FIFO's other end and the report, until a supervisor has them.
  std::array<descriptor, 2> theirs_;
  std::unique_ptr<run_link> deputy_;
};

/// Starts supervisors, as forks of one small helper: loading a program would take longer than all
/// the rest of a start, and a fork of the daemon would keep its memory.
class launcher {
 public:
  explicit launcher(event_loop& loop);

  /// If this throws, nothing has been started.
  void launch(run_link& link, const run_order& order, const descriptor& log,
              const std::vector<int>& streams);

  /// Gives a supervisor a deputy, which takes the link's notices from then on. Throws as `launch`.
  void appoint_deputy(run_link& link, const run_order& order, const descriptor& log);

 private:
  [[nodiscard]] descriptor start_helper();

  event_loop& loop_;
  descriptor helper_;
};

}  // namespace allot::runtime
