#pragma once

#include <allot/core/time.hpp>
#include <functional>
#include <memory>

#include "os/descriptor.hpp"

namespace boost::asio {
class io_context;
}  // namespace boost::asio

namespace allot::runtime {

/// A daemon's time: milliseconds since 1970.
[[nodiscard]] instant wall_time();

/// Something that the loop waits for. Dropping it, even from its own callback, ends the wait.
using subscription = std::shared_ptr<void>;

/// A daemon's one thread. Only the files that talk to sockets need to compile Boost.Asio.
class event_loop {
 public:
  event_loop();
  ~event_loop();

  /// Calls `act` once. A delay of `forever` never comes.
  [[nodiscard]] subscription after(duration delay, std::function<void()> act);
  [[nodiscard]] subscription at(instant time, std::function<void()> act) {
    return after(time == never ? forever : time - wall_time(), std::move(act));
  }

  /// Calls `act` whenever `file` has input or has lost its other end. Keep the file open meanwhile.
  [[nodiscard]] subscription when_ready(int file, std::function<void()> act);

  /// Passes each client of a listening socket to `take`. If that throws, or files run out, it tells
  /// `failed` why, and pauses for a second.
  [[nodiscard]] subscription when_connected(descriptor socket, std::function<void(descriptor)> take,
                                            std::function<void(const std::string&)> failed = {});

  /// Reaps a child, and passes on its exit code: 128 plus the signal, if one ended it.
  void when_exited(pid_t child, std::function<void(int)> act = {});

  /// Calls `act` after the events that are ready now. Any thread may call this.
  void post(std::function<void()> act);

  /// Runs until `stop`, SIGINT or SIGTERM. An exception from a callback ends it too.
  void run();
  void stop();
  /// Goes on after `run`, until `done` or for that long.
  void run_on(duration limit, const std::function<bool()>& done);

  [[nodiscard]] boost::asio::io_context& context();

 private:
  struct parts;
  std::unique_ptr<parts> parts_;
};

}  // namespace allot::runtime
