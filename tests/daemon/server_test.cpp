#include "daemon/server.hpp"

#include <sys/socket.h>

#include <thread>

#include "client/call.hpp"
#include "daemon/access.hpp"
#include "protocol/job_options.hpp"
#include "protocol/state_folder.hpp"
#include "support/catch.hpp"
#include "support/scratch.hpp"
#include "text/input_error.hpp"

namespace allot::test {
namespace {

/// A server on its own thread, which answers each request with its `text`.
class echo_server : public scratch {
 public:
  explicit echo_server(runtime::request_limits limits)
      : serving_{runtime::serve_requests(
            loop_, state_.listen(),
            [](runtime::request& asked) { asked.from->finish(asked.body.text("text")); }, limits)} {
  }
  echo_server(const echo_server&) = delete;
  echo_server& operator=(const echo_server&) = delete;
  ~echo_server() {
    loop_.stop();
    thread_.join();
  }

  [[nodiscard]] runtime::descriptor connect() const {
    return runtime::connect_to_daemon(state_.path());
  }

  [[nodiscard]] runtime::message ask(const std::string& text) const {
    runtime::daemon_call call{state_.path(), "echo", runtime::message{}.add("text", text)};
    return call.receive().value().body;
  }

 private:
  runtime::state_folder state_{folder().string()};
  runtime::event_loop loop_;
  runtime::subscription serving_;
  std::thread thread_{[this] { loop_.run(); }};
};

}  // namespace

TEST_CASE("a stalled client blocks nobody, and is dropped") {
  const bool patient = GENERATE(true, false);
  const echo_server server{{.patience = patient ? duration{1h} : 100ms}};
  const runtime::descriptor silent = server.connect();
  const runtime::descriptor halfway = server.connect();
  const runtime::descriptor deaf = server.connect();
  runtime::write_all(halfway.get(),
                     runtime::framed(runtime::message{}.add("text", "hi")).substr(0, 6));
  if (patient) {
    const std::string large(3'000'000, 'x');
    CHECK(runtime::send_parcel(deaf.get(), runtime::message{}.add("text", large)));
    CHECK((server.ask(large).text("out") == large));
  } else {
    CHECK_FALSE(runtime::receive_parcel(silent.get()));
    CHECK_FALSE(runtime::receive_parcel(halfway.get()));
  }
}

TEST_CASE("requests have limits on their size and their number") {
  const echo_server server{{.patience = 1h, .connections = 2, .buffered_bytes = 1000}};
  const runtime::descriptor garbage = server.connect();
  runtime::write_all(garbage.get(), "GET / HTTP/1.1\r\n\r\n");
  CHECK(runtime::receive_parcel(garbage.get()).value().body.text("say") ==
        "the request is too large");
  CHECK(server.ask(std::string(2000, 'x')).number("exit") == 2);
  CHECK(server.ask("hi").text("out") == "hi");
  const std::array<runtime::descriptor, 2> held{server.connect(), server.connect()};
  CHECK(mentions(server.ask("hi").text("say"), "too many connections"));
}

TEST_CASE("the nearest budget with a list says who may spend an account") {
  const std::vector<std::string> budgets{"lab",      "lab/open",      "lab/own",
                                         "vision/*", "vision/shared", "*"};
  const runtime::serve_options options{
      .members = {{"lab", {"ann"}}, {"lab/own", {"bob"}}, {"vision/*", {"ann"}}, {"*", {"bob"}}}};
  const auto spenders = [&](const std::string& account) {
    std::string all;
    for (const char* name : {"ann", "bob"}) {
      try {
        runtime::check_may_spend({.name = name}, account, budgets, options);
        all += name;
      } catch (const std::runtime_error& refusal) {
        CHECK(mentions(refusal.what(), name));
      }
    }
    return all;
  };
  CHECK(spenders("lab/open") == "ann");
  CHECK(spenders("lab/own") == "bob");
  CHECK(spenders("vision") == "ann");
  CHECK(spenders("vision/bob") == "ann");
  CHECK(spenders("vision/shared") == "annbob");
  CHECK(spenders("ann") == "bob");
  CHECK(spenders("default") == "bob");
}

TEST_CASE("lists of numbers take ranges, steps and any gaps") {
  CHECK(runtime::listed_numbers({"3,5-7", "0-9:4\n6 "}, "ID") ==
        std::vector<std::int64_t>{3, 5, 6, 7, 0, 4, 8});
  CHECK(runtime::listed_numbers({"9223372036854775807"}, "ID").size() == 1);
  for (const char* bad : {"", "x", "-1", "1-", "3-2", "1-5:0", "1.5", "0-9223372036854775807"}) {
    CHECK_THROWS_AS(runtime::listed_numbers({bad}, "ID"), runtime::input_error);
  }
}

}  // namespace allot::test
