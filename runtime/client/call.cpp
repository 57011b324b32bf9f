#include "client/call.hpp"

#include <poll.h>

#include <thread>

#include "os/console.hpp"
#include "protocol/state_folder.hpp"
#include "text/input_error.hpp"

namespace allot::runtime {
namespace {

/// Probes are rare once one is answered, since thousands of clients may wait for days.
constexpr duration first_silence = std::chrono::seconds{3};
constexpr duration later_silence = std::chrono::seconds{30};

bool has_input(int socket, duration within) {
  pollfd watched{socket, POLLIN, 0};
  return ::poll(&watched, 1, static_cast<int>(within.count())) > 0;
}

}  // namespace

daemon_call::daemon_call(std::optional<std::string> state, std::string_view command, message body,
                         std::vector<int> files)
    : state_{std::move(state)}, body_{std::move(body)}, files_{std::move(files)} {
  body_.add("command", command).add("protocol", protocol_needed(body_));
  if (body_.bytes().size() > max_request_bytes) {
    throw input_error{"the command and its environment are over 4 MiB"};
  }
  dial();
}

void daemon_call::dial() {
  socket_ = connect_to_daemon(state_);
  // If this fails, the daemon has refused us or has gone, and reading tells which.
  static_cast<void>(send_parcel(socket_.get(), body_, files_));
  probe_.reset();
  check_at_ = std::chrono::steady_clock::now() + first_silence;
}

bool daemon_call::is_ready(duration within) const { return has_input(socket_.get(), within); }

void daemon_call::check_alive() {
  const auto now = std::chrono::steady_clock::now();
  if (probe_ && has_input(probe_.get(), {})) {
    probe_.reset();
    check_at_ = now + later_silence;
  }
  if (!socket_ || now < check_at_ || is_ready({})) return;
  if (probe_) throw stalled_daemon();
  check_at_ = now + stall_time;
  try {
    probe_ = connect_to_daemon(state_);
  } catch (const no_daemon&) {
    if (is_ready(check_pause)) return;  // It has just gone, which `receive` will find.
    throw;
  }
  // Any answer will do, even that of a daemon which has no such command.
  static_cast<void>(send_parcel(
      probe_.get(), message{}.add("command", "ping").add("protocol", protocol_version)));
}

std::optional<parcel> daemon_call::receive() {
  std::optional<parcel> part = receive_parcel(socket_.get());
  if (!part) {
    socket_.reset();
    lost_at_ = std::chrono::steady_clock::now();
  }
  return part;
}

void daemon_call::redial(duration patience) {
  if (std::chrono::ceil<duration>(std::chrono::steady_clock::now() - lost_at_) >= patience) {
    throw no_daemon{
        "the daemon went away before it answered; `allot queue` shows how things stand"};
  }
  try {
    dial();
  } catch (const no_daemon&) {
    socket_.reset();
  }
}

int daemon_call::finish(duration patience) {
  for (;;) {
    if (!socket_) {
      std::this_thread::sleep_for(redial_pause);
      redial(patience);
    } else if (!is_ready(check_pause)) {
      check_alive();
    } else if (const std::optional<parcel> part = receive()) {
      if (const std::optional<int> exit_code = show_answer(part->body)) return *exit_code;
    }
  }
}

std::optional<int> show_answer(const message& part) {
  for (const std::string& text : part.list("out")) print(text);
  for (const std::string& line : part.list("say")) tell(line);
  return part.number("exit");
}

}  // namespace allot::runtime
