#include "os/http.hpp"

#include <utility>
// Boost 1.74 needs <utility> first.
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/core/tcp_stream.hpp>
#include <boost/beast/http.hpp>

namespace allot::runtime {
namespace {

namespace http = boost::beast::http;
using boost::asio::ip::tcp;
using boost::system::error_code;

tcp::endpoint loopback_port(int port) {
  return {boost::asio::ip::address_v4::loopback(), static_cast<unsigned short>(port)};
}

/// One request and its answer, which get `limit` in all. `IsRequest` says which of them is read.
/// Only its head is, and Beast refuses one of over 8 KiB.
template <bool IsRequest>
struct http_exchange {
  http_exchange(tcp::socket socket, duration limit) : stream{std::move(socket)} {
    stream.expires_after(limit);
  }

  boost::beast::tcp_stream stream;
  boost::beast::flat_buffer unread;
  http::parser<IsRequest, http::empty_body> incoming;
  http::message<!IsRequest, http::string_body> outgoing;
};

struct metrics_server {
  std::function<void(page_receiver)> page;
  std::vector<std::weak_ptr<void>> scrapers{};
};

void respond(const std::shared_ptr<http_exchange<true>>& exchange, http::status status,
             std::string body) {
  auto& response = exchange->outgoing;
  response.result(status);
  response.set(http::field::content_type, "text/plain; version=0.0.4; charset=utf-8");
  response.keep_alive(false);
  response.body() = std::move(body);
  response.prepare_payload();
  http::async_write(exchange->stream, response, [exchange](error_code, std::size_t) {});
}

void answer_scraper(const std::shared_ptr<metrics_server>& server, tcp::socket socket) {
  constexpr std::size_t max_scrapers = 64;
  std::erase_if(server->scrapers, [](const auto& exchange) { return exchange.expired(); });
  if (server->scrapers.size() >= max_scrapers) return;
  const auto exchange =
      std::make_shared<http_exchange<true>>(std::move(socket), std::chrono::seconds{10});
  server->scrapers.push_back(exchange);
  const auto reply = [exchange, weak = std::weak_ptr{server}](error_code, std::size_t) {
    const auto still_wanted = weak.lock();
    if (!still_wanted || !exchange->incoming.is_header_done()) return;
    const auto& head = exchange->incoming.get();
    const bool found = head.method() == http::verb::get &&
                       head.target().substr(0, head.target().find('?')) == "/metrics";
    if (!found) return respond(exchange, http::status::not_found, "There is only GET /metrics.\n");
    still_wanted->page([exchange](std::optional<std::string> text) {
      if (text) return respond(exchange, http::status::ok, *std::move(text));
      respond(exchange, http::status::internal_server_error, "The daemon's log has the cause.\n");
    });
  };
  http::async_read_header(exchange->stream, exchange->unread, exchange->incoming, reply);
}

}  // namespace

subscription serve_metrics(event_loop& loop, int port,
                           std::function<void(page_receiver)> page) try {
  tcp::acceptor listening{loop.context(), loopback_port(port)};
  const auto server = std::make_shared<metrics_server>(metrics_server{std::move(page)});
  return loop.when_connected(descriptor{listening.release()}, [&loop, server](descriptor peer) {
    answer_scraper(server, {loop.context(), tcp::v4(), peer.release()});
  });
} catch (const boost::system::system_error& failure) {
  throw std::runtime_error{"cannot serve metrics on port " + std::to_string(port) + ": " +
                           failure.code().message()};
}

subscription probe_health(event_loop& loop, const std::string& host, int port,
                          const std::string& path, duration limit, std::function<void(bool)> done) {
  const auto wanted = std::make_shared<std::function<void(bool)>>(std::move(done));
  const auto exchange = std::make_shared<http_exchange<false>>(tcp::socket{loop.context()}, limit);
  const auto report = [exchange, weak = std::weak_ptr{wanted}](error_code, std::size_t) {
    const auto& answer = exchange->incoming;
    if (const auto act = weak.lock())
      (*act)(answer.is_header_done() && answer.get().result_int() < 400);
  };
  exchange->outgoing = {http::verb::get, path, 11};
  exchange->outgoing.set(http::field::host, host + ":" + std::to_string(port));
  exchange->outgoing.keep_alive(false);
  exchange->incoming.skip(true);
  const auto ask = [=](error_code error, const tcp::endpoint& /*reached*/) {
    if (error) return report(error, 0);
    http::async_write(exchange->stream, exchange->outgoing, [=](error_code, std::size_t) {
      http::async_read_header(exchange->stream, exchange->unread, exchange->incoming, report);
    });
  };
  const auto resolver = std::make_shared<tcp::resolver>(loop.context());
  // The default flags find no address on a machine that has only loopback.
  resolver->async_resolve(host, std::to_string(port), tcp::resolver::numeric_service,
                          [resolver, exchange, report, ask](
                              error_code error, const tcp::resolver::results_type& found) {
                            if (error) return report(error, 0);
                            exchange->stream.async_connect(found, ask);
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
