#pragma once

#include <list>

#include "os/event_loop.hpp"
#include "topology/gpu_monitor.hpp"

namespace allot::runtime {

/// Keeps a `gpu_monitor` alive, and asks it one thing at a time. One that dies or stalls is
/// replaced, and until the next has answered there is `trouble`.
class monitor_keeper {
 public:
  /// `hear` gets all news, and is also called when `trouble` changes.
  monitor_keeper(event_loop& loop, const topology& machine,
                 std::function<void(const gpu_news&)> hear);

  /// Why the GPUs cannot be seen, as a clause. Empty if they can.
  [[nodiscard]] const std::string& trouble() const { return trouble_; }

  /// Calls `then` after a new reading, or as soon as there is trouble.
  void after_reading(std::function<void()> then);
  /// The same with CUDA, which may rightly be slow, so this waits for as long as the monitor lives.
  void after_trying_cuda(std::function<void()> then);

  /// Lets go of these GPUs, and holds all others. The first call starts the monitor.
  void leave_alone(const std::set<std::size_t>& gpus);
  /// Makes the next `leave_alone` open the driver afresh.
  void distrust() { left_alone_.reset(); }

 private:
  struct question {
    bool with_cuda = false;
    std::function<void()> then{};
  };

  void pose(question asked);
  void start();
  void ask();
  void listen();
  void stall();
  void give_up(const std::string& why);
  void set_trouble(const std::string& why);
  static void answer(std::list<question> questions);

  event_loop& loop_;
  const topology& machine_;
  std::function<void(const gpu_news&)> hear_;
  std::optional<std::set<std::size_t>> left_alone_;
  std::optional<gpu_monitor> monitor_;
  /// Those that the monitor is answering, and those that came since and need a newer reading.
  std::list<question> asked_;
  std::list<question> waiting_;
  std::string trouble_;
  std::string last_words_;
  /// Both grow with each failure.
  duration pause_;
  duration stall_limit_;
  subscription listening_;
  subscription timer_;
};

}  // namespace allot::runtime
