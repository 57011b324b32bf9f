#include "topology/probe_process.hpp"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <mutex>
#include <system_error>

namespace allot::runtime {
namespace {

constexpr int socket_in_child = STDERR_FILENO + 1;

/// Without persistence mode, a driver takes several seconds to wake each GPU.
constexpr std::chrono::seconds probe_time_limit{120};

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
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw std::system_error{errno, std::generic_category(), "cannot start a GPU probe"};
  }
  child_ = fork();
  if (child_ == 0) {
    detach_from_parent(ends[1]);
    try {
      work();
    } catch (...) {
      _exit(1);  // It must never unwind into the parent's code.
    }
    _exit(0);
  }
  const int cause = errno;
  close(ends[1]);
  socket_ = ends[0];
  if (child_ < 0) {
    close(socket_);
    throw std::system_error{cause, std::generic_category(), "cannot start a GPU probe"};
  }
}

probe_process::~probe_process() {
  // If the host has reaped it, its number may be another process's by now.
  if (waitpid(child_, nullptr, WNOHANG) == 0) {
    kill(child_, SIGKILL);
    // A process that is stuck in a driver does not die, so wait only for one that has hung up.
    pollfd hang_up{.fd = socket_, .events = 0, .revents = 0};
    waitpid(child_, nullptr, poll(&hang_up, 1, 1000) > 0 ? 0 : WNOHANG);
  }
  close(socket_);
}

void probe_process::request() const { ::send(socket_, "?", 1, MSG_DONTWAIT | MSG_NOSIGNAL); }

std::optional<std::string> probe_process::take_message() {
  constexpr std::size_t header = sizeof(std::size_t);
  if (received_.size() < header) return std::nullopt;
  const auto size = unpack_value<std::size_t>(received_);
  if (received_.size() - header < size) return std::nullopt;
  std::string message = received_.substr(header, size);
  received_.erase(0, header + size);
  return message;
}

std::optional<std::string> probe_process::receive(std::chrono::milliseconds patience) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (true) {
    if (auto message = take_message(); message || ended_) return message;
    const auto left =
        std::chrono::ceil<std::chrono::milliseconds>(deadline - std::chrono::steady_clock::now());
    pollfd readable{.fd = socket_, .events = POLLIN, .revents = 0};
    if (poll(&readable, 1, std::max(0, static_cast<int>(left.count()))) == 0) return std::nullopt;
    std::array<char, 4096> chunk{};
    const ssize_t size = recv(socket_, chunk.data(), chunk.size(), MSG_DONTWAIT);
    if (size > 0) received_.append(chunk.data(), static_cast<std::size_t>(size));
    ended_ = size == 0 || (size < 0 && errno != EAGAIN && errno != EINTR);
  }
}

void probe_process::send(const std::string& message) {
  static std::mutex one_at_a_time;
  const std::lock_guard held{one_at_a_time};
  const std::string bytes = pack_value(message.size()) + message;
  for (std::string_view rest = bytes; !rest.empty();) {
    const ssize_t size = ::send(socket_in_child, rest.data(), rest.size(), MSG_NOSIGNAL);
    if (size < 0 && errno != EINTR) _exit(1);
    if (size > 0) rest.remove_prefix(static_cast<std::size_t>(size));
  }
}

bool probe_process::await_request() {
  char request = 0;
  return TEMP_FAILURE_RETRY(read(socket_in_child, &request, 1)) == 1;
}

std::string probe_bytes(const std::function<std::string()>& work) {
  probe_process child{[&work] {
    try {
      probe_process::send("+" + work());
    } catch (const std::exception& failure) {
      probe_process::send("-" + std::string{failure.what()});
    }
  }};
  const std::optional<std::string> answer = child.receive(probe_time_limit);
  if (!answer) throw probe_error{child.ended() ? "it crashed" : "it gave no answer in two minutes"};
  if (answer->starts_with('-')) throw probe_error{answer->substr(1)};
  return answer->substr(1);
}

}  // namespace allot::runtime
