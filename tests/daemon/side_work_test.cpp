#include "daemon/side_work.hpp"

#include <fcntl.h>
#include <sys/resource.h>

#include <csignal>
#include <thread>

#include "os/database.hpp"
#include "support/catch.hpp"
#include "support/daemon.hpp"
#include "text/input_error.hpp"

#ifdef __has_feature
#if __has_feature(undefined_behavior_sanitizer)
#define ALLOT_SANITIZED
#endif
#endif

namespace allot::test {
namespace {

using runtime::message;
using runtime::side_work;

struct work_site : scratch {
  void start(uid_t user, const side_work::task& work) {
    aside.start(
        user, [work] { return work; },
        [this](message result) { results.push_back(std::move(result)); });
  }

  [[nodiscard]] bool runs_until(const std::function<bool()>& holds) {
    return eventually([&] {
      loop.run_on(10ms, holds);
      return holds();
    });
  }

  [[nodiscard]] const message& result_of(const side_work::task& work) {
    results.clear();
    start(0, work);
    REQUIRE(runs_until([this] { return !results.empty(); }));
    return results.front();
  }

  /// For a task. It first leaves its process id in the file `name`.
  void await_go(const std::string& name) const {
    write(name + ".part", std::to_string(::getpid()));
    std::filesystem::rename(folder() / (name + ".part"), folder() / name);
    while (!has("go")) std::this_thread::sleep_for(5ms);
  }

  [[nodiscard]] bool has(const std::string& name) const {
    return std::filesystem::exists(folder() / name);
  }

  runtime::event_loop loop;
  side_work aside{loop};
  std::vector<message> results;
};

class leaving_client final : public runtime::client {
 public:
  [[nodiscard]] const runtime::identity& who() const override { return who_; }
  [[nodiscard]] bool connected() const override { return true; }
  void send(message /*body*/, runtime::descriptor /*file*/) override { FAIL("it has gone"); }
  void when_gone(std::function<void()> act) override { leave = std::move(act); }

  std::function<void()> leave;

 private:
  runtime::identity who_{};
};

}  // namespace

TEST_CASE("a slow answer holds up nothing, and tells of the moment when it began") {
  work_site site;
  std::string state = "before";
  site.start(1, [&] {
    site.await_go("slow");
    return runtime::last_message(state);
  });
  REQUIRE(site.runs_until([&] { return site.has("slow"); }));
  state = "after";
  CHECK(site.result_of([&] { return runtime::last_message(state); }).text("out") == "after");
  site.write("go", "");
  REQUIRE(site.runs_until([&] { return site.results.size() == 2; }));
  CHECK(site.results[1].text("out") == "before");
}

TEST_CASE("an answer of many megabytes comes whole, and without what its task printed") {
  work_site site;
  const std::string large(5'000'001, 'x');
  const message& result = site.result_of([&] {
    runtime::write_all(STDOUT_FILENO, "noise");
    return runtime::last_message(large);
  });
  CHECK((result.bytes() == runtime::last_message(large).bytes()));
}

#ifndef ALLOT_SANITIZED  // UBSan opens a pipe to check a pointer, and reports a fault if it cannot.
TEST_CASE("an answer comes however few files the daemon can still open") {
  work_site site;
  rlimit usual{};
  REQUIRE(::getrlimit(RLIMIT_NOFILE, &usual) == 0);
  const int first_free = runtime::descriptor{::open("/dev/null", O_RDONLY)}.get();
  for (int spare = 12; spare >= 2; --spare) {
    const rlimit tight{static_cast<rlim_t>(first_free + spare), usual.rlim_max};
    REQUIRE(::setrlimit(RLIMIT_NOFILE, &tight) == 0);
    const message& result = site.result_of([] { return runtime::last_message("whole"); });
    REQUIRE(::setrlimit(RLIMIT_NOFILE, &usual) == 0);
    CHECK(result.text("out") == "whole");
  }
}
#endif

TEST_CASE("an answer that fails says why") {
  work_site site;
  const auto throws = []() -> message { throw runtime::input_error{"no such job"}; };
  CHECK(site.result_of(throws).number("exit") == 2);
  CHECK(site.results[0].text("say") == "no such job");

  const auto is_killed = [] { return message{}.add("out", ::raise(SIGKILL)); };
  CHECK(mentions(site.result_of(is_killed).text("say"), "ended with code 137"));
  CHECK(site.results[0].number("exit") == 1);

  runtime::database store{site.folder() / "test.db"};
  const auto reads = [&] {
    store.run("SELECT 1");
    return message{};
  };
  CHECK(mentions(site.result_of(reads).text("say"), "only the process that opened it"));
}

TEST_CASE("one user's answers wait for each other, and another's do not") {
  work_site site;
  constexpr std::size_t most = side_work::most_per_user;
  std::size_t prepared = 0;
  std::size_t answered = 0;
  for (std::size_t count = 0; count < 2 * most; ++count) {
    const auto prepare = [&] {
      return [&site, name = std::to_string(++prepared)] {
        site.await_go(name);
        return message{};
      };
    };
    site.aside.start(1, prepare, [&](const message& /*result*/) { ++answered; });
  }
  CHECK(site.result_of([] { return runtime::last_message("mine"); }).text("out") == "mine");
  CHECK(prepared == most);
  site.write("go", "");
  CHECK(site.runs_until([&] { return answered == 2 * most; }));
}

TEST_CASE("other events come between the steps of a preparation") {
  work_site site;
  std::string order;
  const auto prepare = [&]() -> side_work::task {
    order += "step ";
    site.loop.post([&] { order += "event "; });
    if (order.size() < 20) return {};
    return [&] { return runtime::last_message(order); };
  };
  site.aside.start(1, prepare, [&](const message& result) { site.results.push_back(result); });
  REQUIRE(site.runs_until([&] { return !site.results.empty(); }));
  CHECK(site.results[0].text("out") == "step event step event step ");
}

TEST_CASE("the work for a client that has gone is ended") {
  work_site site;
  const auto peer = std::make_shared<leaving_client>();
  site.aside.answer(peer, [&] {
    return [&] {
      site.await_go("pid");
      return message{};
    };
  });
  REQUIRE(site.runs_until([&] { return site.has("pid"); }));
  const pid_t child = std::stoi(runtime::read_file(site.folder() / "pid"));
  peer->leave();
  CHECK(site.runs_until([&] { return !is_alive(child); }));
}

}  // namespace allot::test
