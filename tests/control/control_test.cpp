#include <sys/socket.h>

#include <thread>

#include "control/access.hpp"
#include "control/call.hpp"
#include "control/database.hpp"
#include "control/job_options.hpp"
#include "control/process.hpp"
#include "control/server.hpp"
#include "control/state_folder.hpp"
#include "formats/input_error.hpp"
#include "support/catch.hpp"
#include "support/scratch.hpp"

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

runtime::command_result run_to_end(const std::string& script, duration limit) {
  runtime::event_loop loop;
  runtime::command_result result;
  const runtime::subscription running = runtime::run_in_background(
      loop, {{"sh", "-c", script}}, limit, 1'000'000, [&](const runtime::command_result& ended) {
        result = ended;
        loop.stop();
      });
  loop.run();
  return result;
}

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

TEST_CASE("a background command gives its output, and is stopped at its limits") {
  const runtime::command_result done = run_to_end("seq 100000; echo oops >&2; exit 3", 1min);
  CHECK(done.out.size() == 588'895);
  CHECK(done.err == "oops\n");
  CHECK(done.exit_code == 3);
  CHECK(run_to_end("sleep 600", 50ms).timed_out);
  CHECK(run_to_end("exec yes", 1min).exit_code == 137);
}

TEST_CASE("a database keeps any bytes, rolls back, and migrates one step at a time") {
  const scratch place;
  const std::string file = place.folder() / "test.db";
  const std::string odd{"a\0'); DROP TABLE t; --\xff", 23};
  {
    runtime::database first{file};
    first.migrate("test", {"CREATE TABLE t (text)"});
    first.transaction([&] {
      first.run("INSERT INTO t VALUES (?)", {odd});
      CHECK_THROWS_AS(first.transaction([&] {
        first.run("INSERT INTO t VALUES ('inner')");
        first.run("INSERT INTO missing VALUES (1)");
      }),
                      runtime::storage_error);
    });
    first.flush();
  }
  runtime::database second{file};
  second.migrate("test", {"CREATE TABLE t (text)", "ALTER TABLE t ADD COLUMN more DEFAULT 7"});
  std::vector<std::pair<std::string, std::int64_t>> rows;
  second.run("SELECT * FROM t", {},
             [&](const runtime::sql_row& row) { rows.emplace_back(row.text(0), row.number(1)); });
  CHECK(rows == decltype(rows){{odd, 7}});
  CHECK(
      mentions(message_of<runtime::storage_error>([&] { second.migrate("test", {""}); }), "newer"));
  CHECK(std::filesystem::status(file + "-wal").permissions() == std::filesystem::perms{0600});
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
  using list = std::vector<std::string>;
  CHECK(runtime::listed_numbers({"3,5-7", "0-9:4\n6 "}, "ID") ==
        list{"3", "5", "6", "7", "0", "4", "8"});
  CHECK(runtime::listed_numbers({"9223372036854775807"}, "ID").size() == 1);
  for (const char* bad : {"", "x", "-1", "1-", "3-2", "1-5:0", "1.5", "0-9223372036854775807"}) {
    CHECK_THROWS_AS(runtime::listed_numbers({bad}, "ID"), runtime::input_error);
  }
}

}  // namespace allot::test
