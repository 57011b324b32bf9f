#include "daemon/server.hpp"

#include <poll.h>

#include <deque>
#include <map>

#include "os/command.hpp"
#include "os/console.hpp"
#include "os/watched_file.hpp"
#include "text/input_error.hpp"
#include "text/text.hpp"

namespace allot::runtime {
namespace {

/// What all connections share.
struct server_state {
  struct load {
    int connections = 0;
    std::size_t buffered_bytes = 0;
  };

  event_loop& loop;
  std::function<void(request&)> handle;
  request_limits limits;
  std::map<uid_t, load> loads{};
};

/// It lives while it waits for its socket, or while a host keeps it.
class client_connection final : public client,
                                public std::enable_shared_from_this<client_connection> {
 public:
  client_connection(std::shared_ptr<server_state> server, descriptor socket)
      : server_{std::move(server)},
        who_{peer_of(socket.get())},
        load_{server_->loads[who_.uid]},
        socket_{server_->loop.context(), std::move(socket)} {}

  void start() {
    if (++load_.connections > server_->limits.connections) {
      return refuse("you have too many connections to the daemon; end some, and try again");
    }
    start_patience();
    read_request();
  }

  [[nodiscard]] const identity& who() const override { return who_; }
  [[nodiscard]] bool connected() const override { return socket_.get() >= 0; }
  void when_gone(std::function<void()> act) override { gone_ = std::move(act); }

  void send(message body, descriptor file) override {
    if (!connected() || finished_) return;
    finished_ = body.has("exit");
    outgoing_.push_back({framed(std::move(body)), std::move(file)});
    if (outgoing_.size() > 1) return;
    deadline_.reset();
    write_pending();
  }

 private:
  struct unsent {
    std::string bytes;
    descriptor file;
    std::size_t sent = 0;
  };

  void await(watched_file::event wanted, void (client_connection::*next)()) {
    socket_.await(wanted, [self = shared_from_this(), next] {
      if (self->connected()) (*self.*next)();
    });
  }

  void start_patience() {
    deadline_ = server_->loop.after(server_->limits.patience, [this] { close(); });
  }

  void read_request() {
    using progress = parcel_reader::progress;
    const progress state = reader_.read(socket_.get());
    load_.buffered_bytes += reader_.buffered() - std::exchange(counted_bytes_, reader_.buffered());
    if (state == progress::closed) return close();
    if (state == progress::too_large || load_.buffered_bytes > server_->limits.buffered_bytes) {
      return refuse("the request is too large", exit_bad_input);
    }
    if (state == progress::partial) {
      return await(watched_file::input, &client_connection::read_request);
    }
    load_.buffered_bytes -= std::exchange(counted_bytes_, 0);
    deadline_.reset();
    // A client has nothing more to say, so any input means that it has gone. One that gave up
    // while the daemon was stopped has reported a failure, so its request must not take effect.
    if (pollfd more{socket_.get(), POLLIN, 0}; ::poll(&more, 1, 0) > 0) return close();
    await(watched_file::input, &client_connection::close);
    parcel whole = reader_.take();
    request asked{std::move(whole.body), std::move(whole.files), shared_from_this()};
    answer_with([&] { server_->handle(asked); });
  }

  void write_pending() {
    while (!outgoing_.empty()) {
      unsent& next = outgoing_.front();
      const ssize_t sent = send_some(socket_.get(), std::string_view{next.bytes}.substr(next.sent),
                                     next.file ? std::vector{next.file.get()} : std::vector<int>{});
      if (sent < 0 && errno != EAGAIN) return close();
      if (sent < 0) {
        if (!deadline_) start_patience();
        return await(watched_file::room, &client_connection::write_pending);
      }
      next.file.reset();
      next.sent += static_cast<std::size_t>(sent);
      if (next.sent == next.bytes.size()) outgoing_.pop_front();
    }
    deadline_.reset();
    if (finished_) close();
  }

  void close() {
    if (!connected()) return;
    socket_.close();
    deadline_.reset();
    outgoing_.clear();
    --load_.connections;
    load_.buffered_bytes -= std::exchange(counted_bytes_, 0);
    // Later, since the host may be in the middle of something.
    if (gone_ && !finished_) server_->loop.post(std::move(gone_));
    gone_ = {};
  }

  std::shared_ptr<server_state> server_;
  identity who_;
  server_state::load& load_;
  watched_file socket_;
  parcel_reader reader_{max_request_bytes};
  std::size_t counted_bytes_ = 0;
  std::deque<unsent> outgoing_;
  bool finished_ = false;
  std::function<void()> gone_;
  subscription deadline_;
};

}  // namespace

message last_message(std::string_view out, int exit_code) {
  message made;
  made.add("exit", exit_code).add("out", out);
  return made;
}

message failure_message(const std::exception& failure) {
  const bool is_input = dynamic_cast<const input_error*>(&failure) != nullptr;
  return message{}.add("say", failure.what()).add("exit", is_input ? exit_bad_input : exit_failure);
}

void client::answer_with(const std::function<void()>& answer) {
  try {
    answer();
  } catch (const std::exception& failure) {
    send(failure_message(failure));
  }
}

std::vector<job_id> request::ids() const {
  std::vector<job_id> all;
  for (const std::string& text : body.list("id")) {
    const std::int64_t id = whole_number(text).value_or(-1);
    if (id < 0) throw input_error{"a job's id is a number, not " + in_quotes(text)};
    all.push_back(static_cast<job_id>(id));
  }
  if (all.empty()) throw input_error{"name a job by its id"};
  return all;
}

subscription serve_requests(event_loop& loop, descriptor socket,
                            std::function<void(request&)> handle, request_limits limits) {
  const auto server = std::make_shared<server_state>(server_state{loop, std::move(handle), limits});
  const auto greet = [server](descriptor peer) {
    std::make_shared<client_connection>(server, std::move(peer))->start();
  };
  return loop.when_connected(std::move(socket), greet, tell);
}

}  // namespace allot::runtime
