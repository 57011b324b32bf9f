#pragma once

#include <sys/types.h>

#include <chrono>
#include <functional>
#include <optional>
#include <stdexcept>
#include <string>

#include "topology/packing.hpp"

namespace allot::runtime {

/// A library could not tell us. The message is a clause, such as "it gave no answer".
class probe_error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A fork of this process that uses a library for it. A process that has started CUDA cannot pass
/// it on to its children, a driver can hang, and hwloc aborts on some files.
class probe_process {
 public:
  /// Runs `work` in the child, which keeps none of the parent's files, sockets or signal handlers.
  explicit probe_process(const std::function<void()>& work);
  probe_process(const probe_process&) = delete;
  probe_process& operator=(const probe_process&) = delete;
  ~probe_process();

  [[nodiscard]] int descriptor() const { return socket_; }
  [[nodiscard]] bool ended() const { return ended_; }

  /// Makes one `await_request` return. It never blocks.
  void request() const;

  /// The child's next message, if it comes in time.
  [[nodiscard]] std::optional<std::string> receive(std::chrono::milliseconds patience);

  /// For the child. Any of its threads may send.
  static void send(const std::string& message);

  /// For the child. False once the parent has gone.
  [[nodiscard]] static bool await_request();

 private:
  [[nodiscard]] std::optional<std::string> take_message();

  pid_t child_ = -1;
  int socket_ = -1;
  bool ended_ = false;
  std::string received_;
};

/// What `work` returns in a child process. Throws `probe_error` if it throws, crashes or hangs.
[[nodiscard]] std::string probe_bytes(const std::function<std::string()>& work);

template <class Work>
[[nodiscard]] auto probe(Work work) {
  return unpack_value<decltype(work())>(probe_bytes([&work] { return pack_value(work()); }));
}

}  // namespace allot::runtime
