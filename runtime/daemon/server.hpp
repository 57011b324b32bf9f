#pragma once

#include <allot/core/ids.hpp>
#include <functional>
#include <memory>

#include "os/event_loop.hpp"
#include "os/identity.hpp"
#include "protocol/wire.hpp"

namespace allot::runtime {

[[nodiscard]] message last_message(std::string_view out, int exit_code = 0);

/// A client prints the reason, and exits 2 for an `input_error` or else 1.
[[nodiscard]] message failure_message(const std::exception& failure);

/// One connected client. A message to it may hold `out` for its stdout and `say` lines for its
/// stderr; one with `exit` is the last. Nothing here blocks, and a client that has gone is ignored.
class client {
 public:
  virtual ~client() = default;

  [[nodiscard]] virtual const identity& who() const = 0;
  [[nodiscard]] virtual bool connected() const = 0;
  virtual void send(message body, descriptor file = {}) = 0;

  /// Calls `act` if the client goes before it is given its `exit`.
  virtual void when_gone(std::function<void()> act) = 0;

  /// If `answer` throws, the client gets its `failure_message`.
  void answer_with(const std::function<void()>& answer);

  void say(std::string_view line) { send(message{}.add("say", line)); }
  void finish(std::string_view out = "", int exit_code = 0) { send(last_message(out, exit_code)); }
  void refuse(std::string_view why, int exit_code = 1) {
    send(message{}.add("say", why).add("exit", exit_code));
  }
};

/// Clients that wait for something to end, and what to do for each of them then.
class waiting_clients {
 public:
  void add(std::shared_ptr<client> peer, std::function<void()> act) {
    std::erase_if(all_, [](const auto& next) { return !next.first->connected(); });
    all_.emplace_back(std::move(peer), std::move(act));
  }

  void answer() {
    for (const auto& [peer, act] : std::exchange(all_, {})) peer->answer_with(act);
  }

 private:
  std::vector<std::pair<std::shared_ptr<client>, std::function<void()>>> all_;
};

/// What a client asks. Its `command` value names the command.
struct request {
  message body{};
  std::vector<descriptor> files{};
  /// Keep it to answer later.
  std::shared_ptr<client> from{};

  /// Its `id` values. Throws `input_error` for one that cannot be a job's.
  [[nodiscard]] std::vector<job_id> ids() const;
};

struct request_limits {
  /// To send a request, or to take an answer.
  duration patience = std::chrono::seconds{10};
  /// For each user, so that none can crowd out the others.
  int connections = 2000;
  std::size_t buffered_bytes = 8 * max_request_bytes;
};

/// Reads one request from each client of a listening socket. `handle` may throw.
[[nodiscard]] subscription serve_requests(event_loop& loop, descriptor socket,
                                          std::function<void(request&)> handle,
                                          request_limits limits = {});

}  // namespace allot::runtime
