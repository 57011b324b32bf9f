#include "os/event_loop.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>
#include <map>

#include "os/process.hpp"
#include "os/watched_file.hpp"

namespace allot::runtime {
namespace {

void watch_input(const std::shared_ptr<watched_file>& file, const std::function<void()>& act) {
  file->await(watched_file::input, [weak = std::weak_ptr{file}, act] {
    if (weak.expired()) return;
    act();
    if (const auto still_wanted = weak.lock()) watch_input(still_wanted, act);
  });
}

struct client_acceptor {
  void listen() {
    waiting = loop.when_ready(socket.get(), [this] { accept_some(); });
  }

  /// Only a few at a time, so that a flood cannot keep the loop from its other work.
  void accept_some() try {
    for (int count = 0; count < 32; ++count) {
      const int client = ::accept4(socket.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC);
      if (client < 0 && errno == EAGAIN) return;
      take(descriptor{checked(client, "cannot accept a client")});
    }
  } catch (const std::exception& failure) {
    if (failed) failed(failure.what());
    waiting = loop.after(std::chrono::seconds{1}, [this] { listen(); });
  }

  event_loop& loop;
  descriptor socket;
  std::function<void(descriptor)> take;
  std::function<void(const std::string&)> failed;
  subscription waiting{};
};

}  // namespace

instant wall_time() {
  return std::chrono::floor<instant>(std::chrono::system_clock::now().time_since_epoch());
}

struct event_loop::parts {
  void await_children() {
    child_signals.async_wait([this](const boost::system::error_code& cancelled, int /*number*/) {
      if (cancelled) return;
      await_children();
      reap();
    });
  }

  /// Other code has children too, so each is asked for by its id.
  void reap() {
    for (auto next = children.begin(); next != children.end();) {
      int status = 0;
      if (::waitpid(next->first, &status, WNOHANG) == 0) {
        ++next;
        continue;
      }
      const std::function<void(int)> act = std::move(next->second);
      next = children.erase(next);
      if (act) act(exit_code_of(status));
    }
  }

  boost::asio::io_context context{1};
  boost::asio::signal_set stop_signals{context, SIGINT, SIGTERM};
  boost::asio::signal_set child_signals{context, SIGCHLD};
  std::map<pid_t, std::function<void(int)>> children;
};

event_loop::event_loop() : parts_{std::make_unique<parts>()} {
  // A peer that has gone, or a file at its size limit, is an error to report and no reason to die.
  for (const int number : {SIGPIPE, SIGXFSZ}) static_cast<void>(std::signal(number, SIG_IGN));
  parts_->stop_signals.async_wait([this](const auto& /*error*/, int /*number*/) { stop(); });
  parts_->await_children();
}

event_loop::~event_loop() = default;

subscription event_loop::after(duration delay, std::function<void()> act) {
  constexpr duration century = std::chrono::hours{24 * 36525};
  if (delay > century) return {};
  const auto timer =
      std::make_shared<boost::asio::steady_timer>(context(), std::max(delay, duration::zero()));
  timer->async_wait([weak = std::weak_ptr{timer}, act = std::move(act)](const auto& /*error*/) {
    if (!weak.expired()) act();
  });
  return timer;
}

subscription event_loop::when_ready(int file, std::function<void()> act) {
  // With a copy, it does not matter whether the caller closes the file or drops this first.
  descriptor copy{checked(::fcntl(file, F_DUPFD_CLOEXEC, 3), "cannot watch a file")};
  const auto watched = std::make_shared<watched_file>(context(), std::move(copy));
  watch_input(watched, std::exchange(act, {}));
  return watched;
}

subscription event_loop::when_connected(descriptor socket, std::function<void(descriptor)> take,
                                        std::function<void(const std::string&)> failed) {
  never_block(socket.get());
  const auto acceptor = std::make_shared<client_acceptor>(
      client_acceptor{*this, std::move(socket), std::move(take), std::move(failed)});
  acceptor->listen();
  return acceptor;
}

void event_loop::when_exited(pid_t child, std::function<void(int)> act) {
  parts_->children[child] = std::move(act);
}

void event_loop::run_on(duration limit, const std::function<bool()>& done) {
  const auto deadline = std::chrono::steady_clock::now() + limit;
  context().restart();
  while (!done() && context().run_one_until(deadline) > 0) continue;
}

void event_loop::post(std::function<void()> act) { boost::asio::post(context(), std::move(act)); }
void event_loop::run() { context().run(); }
void event_loop::stop() { context().stop(); }
boost::asio::io_context& event_loop::context() { return parts_->context; }

}  // namespace allot::runtime
