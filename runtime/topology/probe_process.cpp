#include "topology/probe_process.hpp"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <mutex>

namespace allot::runtime {
namespace {

constexpr int socket_in_child = STDERR_FILENO + 1;

/// Without persistence mode, a driver takes several seconds to wake each GPU.
constexpr std::chrono::seconds probe_time_limit{120};

/// Held across a fork too, since a monitor has two threads and probes of its own.
std::mutex sending;

void detach_from_parent(int socket) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  setpgid(0, 0);  // The terminal's signals are for the parent to act on.
  for (int number = 1; number < NSIG; ++number) static_cast<void>(std::signal(number, SIG_DFL));
  static_cast<void>(std::signal(SIGTTOU, SIG_IGN));
  dup2(socket, socket_in_child);
  dup2(STDERR_FILENO, STDOUT_FILENO);  // What a library prints is no result.
  closefrom(socket_in_child + 1);
}

}  // namespace

probe_process::probe_process(const std::function<void()>& work) {
  std::array<int, 2> ends{};
  checked(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()),
          "cannot start a GPU probe");
  socket_ = runtime::descriptor{ends[0]};
  const runtime::descriptor far_end{ends[1]};
  never_block(socket_.get());
  {
    const std::lock_guard held{sending};
    child_ = checked(fork(), "cannot start a GPU probe");
  }
  if (child_ == 0) {
    detach_from_parent(far_end.get());
    try {
      work();
    } catch (...) {
      _exit(1);  // It must never unwind into the parent's code.
    }
    _exit(0);
  }
}

probe_process::~probe_process() {
  // If the host has reaped it, its number may be another process's by now.
  if (waitpid(child_, nullptr, WNOHANG) != 0) return;
  kill();
  // A process that is stuck in a driver does not die, so wait only for one that has hung up.
  pollfd hang_up{.fd = socket_.get(), .events = 0, .revents = 0};
  waitpid(child_, nullptr, poll(&hang_up, 1, 1000) > 0 ? 0 : WNOHANG);
}

void probe_process::kill() const { ::kill(child_, SIGKILL); }

void probe_process::request(char what) const { send_some(socket_.get(), {&what, 1}, {}); }

std::optional<nlohmann::json> probe_process::receive(std::chrono::milliseconds patience) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  parcel_reader::progress got{};
  while ((got = reader_.read(socket_.get())) == parcel_reader::progress::partial) {
    const auto left =
        std::chrono::ceil<std::chrono::milliseconds>(deadline - std::chrono::steady_clock::now());
    pollfd readable{.fd = socket_.get(), .events = POLLIN, .revents = 0};
    if (poll(&readable, 1, std::max(0, static_cast<int>(left.count()))) == 0) return std::nullopt;
  }
  ended_ = got != parcel_reader::progress::whole;
  if (ended_) return std::nullopt;
  return std::make_optional(nlohmann::json::from_cbor(reader_.take().body.bytes()));
}

void probe_process::send(const nlohmann::json& value) {
  std::string bytes;
  nlohmann::json::to_cbor(value, bytes);
  const std::lock_guard held{sending};
  if (!send_parcel(socket_in_child, message{std::move(bytes)})) _exit(1);
}

std::optional<char> probe_process::await_request() {
  char request = 0;
  if (TEMP_FAILURE_RETRY(read(socket_in_child, &request, 1)) != 1) return std::nullopt;
  return request;
}

nlohmann::json probe_json(const std::function<nlohmann::json()>& work) {
  probe_process child{[&work] {
    try {
      probe_process::send({{"value", work()}});
    } catch (const std::exception& failure) {
      probe_process::send({{"error", failure.what()}});
    }
  }};
  const std::optional<nlohmann::json> answer = child.receive(probe_time_limit);
  if (!answer) throw probe_error{child.ended() ? "it crashed" : "it gave no answer in two minutes"};
  if (answer->contains("error")) throw probe_error{answer->at("error").get<std::string>()};
  return answer->at("value");
}

}  // namespace allot::runtime
