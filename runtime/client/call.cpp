#include "client/call.hpp"

#include <thread>

#include "os/console.hpp"
#include "protocol/state_folder.hpp"
#include "text/input_error.hpp"

namespace allot::runtime {

daemon_call::daemon_call(std::optional<std::string> state, std::string_view command, message body,
                         std::vector<int> files)
    : state_{std::move(state)}, body_{std::move(body)}, files_{std::move(files)} {
  body_.add("command", command).add("protocol", protocol_version);
  if (body_.bytes().size() > max_request_bytes) {
    throw input_error{"the command and its environment are over 4 MiB"};
  }
  dial();
}

void daemon_call::dial() {
  socket_ = connect_to_daemon(state_);
  // If this fails, the daemon has refused us or has gone, and reading tells which.
  static_cast<void>(send_parcel(socket_.get(), body_, files_));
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
