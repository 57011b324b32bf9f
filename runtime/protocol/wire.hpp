#pragma once

#include <optional>
#include <vector>

#include "os/descriptor.hpp"
#include "protocol/message.hpp"

/// Messages on a Unix socket. Each follows its length, and may bring open files along.
namespace allot::runtime {

/// Each request states the oldest version that understands all of it, so that no daemon passes
/// over an option that it does not know.
inline constexpr int protocol_version = 1;
inline constexpr int newest_protocol_version = 2;
[[nodiscard]] int protocol_needed(const message& request);

/// Above what Linux lets a command and its environment hold by default.
inline constexpr std::size_t max_request_bytes = std::size_t{4} << 20;

/// How long a client and its job wait for each other: enough for a service manager to restart the
/// daemon.
inline constexpr duration restart_time = std::chrono::seconds{30};

/// How long a client gives a daemon that is there, but neither reads nor answers.
inline constexpr duration stall_time = std::chrono::seconds{20};

struct parcel {
  message body{};
  std::vector<descriptor> files{};
};

[[nodiscard]] std::string framed(message body);

/// One `sendmsg`, with its result.
ssize_t send_some(int socket, std::string_view bytes, const std::vector<int>& files);

/// Sends on a blocking socket. False if the other end has gone.
[[nodiscard]] bool send_parcel(int socket, const message& body, const std::vector<int>& files = {});

/// Collects one parcel at a time, and never reads past its end.
class parcel_reader {
 public:
  enum class progress { partial, whole, closed, too_large };

  explicit parcel_reader(std::size_t limit) : limit_{limit} {}

  /// Reads what has come. On a blocking socket it never returns `partial`.
  [[nodiscard]] progress read(int socket);
  [[nodiscard]] parcel take();
  [[nodiscard]] std::size_t buffered() const { return bytes_.size(); }

 private:
  std::size_t limit_;
  std::string bytes_;
  std::vector<descriptor> files_;
};

/// Waits for a parcel on a blocking socket. Empty if the other end has gone.
[[nodiscard]] std::optional<parcel> receive_parcel(int socket);

}  // namespace allot::runtime
