#pragma once

#include <allot/core/ids.hpp>
#include <deque>
#include <list>

#include "os/process.hpp"

namespace allot::runtime {

/// Runs commands beside the daemon's work, a few at a time. One job's start in their order, each
/// when the last has ended or has had a second.
class event_commands {
 public:
  struct task {
    job_id job = 0;
    /// Called when its turn has come, since thousands of environments would fill the memory.
    std::function<launch()> make{};
    duration limit{};
    /// Hears why, as a clause.
    std::function<void(const std::string&)> failed{};
  };

  explicit event_commands(event_loop& loop) : loop_{loop} {}
  event_commands(const event_commands&) = delete;
  event_commands& operator=(const event_commands&) = delete;

  void add(task next);

  [[nodiscard]] bool is_idle() const { return waiting_.empty() && running_.empty(); }
  /// Kills those that run and forgets those that wait, and tells each that the daemon stops.
  void abandon();

 private:
  struct under_way {
    task what;
    /// Set while its job's next command waits for it.
    subscription lead{};
    subscription process{};
  };

  void look_soon();
  void start_next();
  void start(const task& next);

  event_loop& loop_;
  std::deque<task> waiting_;
  std::list<under_way> running_;
  subscription next_look_;
};

}  // namespace allot::runtime
