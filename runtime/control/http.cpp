#include "control/http.hpp"

#include <utility>
// Boost 1.74 needs <utility> first.
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/parser.hpp>

#include "control/descriptor.hpp"

namespace allot::runtime {
namespace {

using boost::asio::ip::tcp;
using boost::system::error_code;

tcp::endpoint loopback_port(int port) {
  return {boost::asio::ip::address_v4::loopback(), static_cast<unsigned short>(port)};
}

/// One request and its answer, of which only the head is read. `IsRequest` says which is read.
template <bool IsRequest>
struct http_exchange : std::enable_shared_from_this<http_exchange<IsRequest>> {
  explicit http_exchange(tcp::socket connected) : socket{std::move(connected)} {}

  /// Passes on whether a whole head came. Beast refuses one of over 8 KiB.
  void read_head(const std::function<void(bool)>& done) {
    socket.async_read_some(boost::asio::buffer(chunk), [self = this->shared_from_this(), done](
                                                           error_code error, std::size_t size) {
      if (error) return done(false);
      std::string& unread = self->unread.append(self->chunk.data(), size);
      unread.erase(0, self->parser.put(boost::asio::buffer(unread), error));
      if (error == boost::beast::http::error::need_more) return self->read_head(done);
      done(self->parser.is_header_done());
    });
  }

  void write(std::string text, const std::function<void()>& done) {
    written = std::move(text);
    boost::asio::async_write(
        socket, boost::asio::buffer(written),
        [self = this->shared_from_this(), done](error_code, std::size_t) { done(); });
  }

  /// Ends whatever is under way after `limit`.
  void close_after(event_loop& loop, duration limit) {
    deadline = loop.after(limit, [this] {
      error_code ignored;
      socket.close(ignored);
    });
  }

  tcp::socket socket;
  boost::beast::http::parser<IsRequest, boost::beast::http::empty_body> parser;
  std::array<char, 2048> chunk{};
  std::string unread;
  std::string written;
  subscription deadline;
};

class metrics_server : public std::enable_shared_from_this<metrics_server> {
 public:
  metrics_server(event_loop& loop, int port, std::function<std::string()> page)
      : loop_{loop}, acceptor_{loop.context(), loopback_port(port)}, page_{std::move(page)} {}

  void accept() {
    acceptor_.async_accept([weak = weak_from_this()](error_code error, tcp::socket socket) {
      const auto self = weak.lock();
      if (!self) return;
      if (error) {
        self->pause_ =
            self->loop_.after(std::chrono::seconds{1}, [&server = *self] { server.accept(); });
        return;
      }
      std::erase_if(self->open_, [](const auto& exchange) { return exchange.expired(); });
      if (self->open_.size() < max_scrapers) self->answer(std::move(socket));
      self->accept();
    });
  }

 private:
  static constexpr std::size_t max_scrapers = 64;

  void answer(tcp::socket socket) {
    const auto exchange = std::make_shared<http_exchange<true>>(std::move(socket));
    open_.push_back(exchange);
    exchange->close_after(loop_, std::chrono::seconds{10});
    exchange->read_head([exchange, weak = weak_from_this()](bool whole) {
      const auto self = weak.lock();
      if (!whole || !self) return;
      const auto& head = exchange->parser.get();
      const bool found = head.method() == boost::beast::http::verb::get &&
                         head.target().substr(0, head.target().find('?')) == "/metrics";
      const std::string body = found ? self->page_() : "There is only GET /metrics.\n";
      exchange->write(std::string{found ? "HTTP/1.1 200 OK" : "HTTP/1.1 404 Not Found"} +
                          "\r\nContent-Type: text/plain; version=0.0.4; charset=utf-8"
                          "\r\nConnection: close\r\nContent-Length: " +
                          std::to_string(body.size()) + "\r\n\r\n" + body,
                      [] {});
    });
  }

  event_loop& loop_;
  tcp::acceptor acceptor_;
  std::function<std::string()> page_;
  std::vector<std::weak_ptr<void>> open_;
  subscription pause_;
};

}  // namespace

subscription serve_metrics(event_loop& loop, int port, std::function<std::string()> page) {
  try {
    const auto server = std::make_shared<metrics_server>(loop, port, std::move(page));
    server->accept();
    return server;
  } catch (const boost::system::system_error& failure) {
    throw std::runtime_error{"cannot serve metrics on port " + std::to_string(port) + ": " +
                             failure.code().message()};
  }
}

subscription probe_health(event_loop& loop, int port, const std::string& path, duration limit,
                          std::function<void(bool)> done) {
  const auto wanted = std::make_shared<std::function<void(bool)>>(std::move(done));
  const auto exchange = std::make_shared<http_exchange<false>>(tcp::socket{loop.context()});
  const auto report = [exchange, weak = std::weak_ptr{wanted}](bool whole) {
    if (const auto act = weak.lock()) (*act)(whole && exchange->parser.get().result_int() < 400);
  };
  const std::string request = "GET " + path +
                              " HTTP/1.1\r\nHost: 127.0.0.1:" + std::to_string(port) +
                              "\r\nConnection: close\r\n\r\n";
  exchange->parser.skip(true);
  exchange->close_after(loop, limit);
  exchange->socket.async_connect(loopback_port(port), [=](error_code error) {
    if (error) return report(false);
    exchange->write(request, [=] { exchange->read_head(report); });
  });
  return wanted;
}

int free_port() {
  const descriptor socket{checked(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "no socket")};
  tcp::endpoint any{tcp::v4(), 0};
  auto size = static_cast<socklen_t>(any.size());
  checked(::bind(socket.get(), any.data(), size), "no port is free");
  checked(::getsockname(socket.get(), any.data(), &size), "no port is free");
  return any.port();
}

}  // namespace allot::runtime
