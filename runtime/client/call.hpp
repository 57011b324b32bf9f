#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "protocol/wire.hpp"

namespace allot::runtime {

/// A client's request, which can be made again if the daemon restarts before it has answered.
class daemon_call {
 public:
  /// Sends the request. Throws if no daemon answers.
  daemon_call(std::optional<std::string> state, std::string_view command, message body,
              std::vector<int> files = {});

  /// -1 while the daemon is away.
  [[nodiscard]] int socket() const { return socket_.get(); }
  [[nodiscard]] message& body() { return body_; }

  /// Whether `receive` has something within that time.
  [[nodiscard]] bool is_ready(duration within) const;

  /// Waits for the next part of the answer. Empty if the daemon has gone.
  [[nodiscard]] std::optional<parcel> receive();

  /// Call it every `check_pause` while waiting. After a silence it asks the daemon for a sign of
  /// life, and throws `no_daemon` if none comes.
  void check_alive();

  /// Tries once to make the request again. Throws `no_daemon` when the daemon has been away for
  /// longer than `patience`.
  void redial(duration patience);

  /// Prints the answer, and returns its exit code. Only a request that is safe to make twice may
  /// have `patience` with a daemon that goes away.
  [[nodiscard]] int finish(duration patience = {});

  static constexpr duration redial_pause = std::chrono::milliseconds{50};
  static constexpr duration check_pause = std::chrono::seconds{1};

 private:
  void dial();

  std::optional<std::string> state_;
  message body_;
  std::vector<int> files_;
  descriptor socket_;
  std::chrono::steady_clock::time_point lost_at_;
  /// The request for a sign of life, if one is out; and when to send the next, or to give up.
  descriptor probe_;
  std::chrono::steady_clock::time_point check_at_;
};

/// Prints a part of an answer, and returns its exit code if it is the last.
[[nodiscard]] std::optional<int> show_answer(const message& part);

}  // namespace allot::runtime
