#include <pty.h>

#include "node/scripts.hpp"

namespace allot::test {
namespace {

/// `allot run`, typed at a terminal.
class person_at_terminal {
 public:
  person_at_terminal(const test_daemon& node, const words& arguments) {
    int ours = -1;
    int theirs = -1;
    const winsize size{33, 99, 0, 0};
    runtime::checked(::openpty(&ours, &theirs, nullptr, nullptr, &size), "no pty");
    ours_ = runtime::descriptor{ours};
    theirs_ = runtime::descriptor{theirs};
    runtime::never_block(ours);
    client_.emplace(node.command(arguments), theirs);
  }

  bool sees(const std::string& text) {
    static_cast<void>(eventually([&] {
      screen_ += runtime::read_rest(ours_.get());
      return screen_.find(text) != std::string::npos;
    }));
    return mentions(screen_, text);
  }

  void type(std::string_view keys) const { runtime::write_all(ours_.get(), keys); }
  void resize(winsize size) const { ::ioctl(ours_.get(), TIOCSWINSZ, &size); }
  void close_terminal() { ours_.reset(); }
  int finish() { return client_.value().finish().code; }

  [[nodiscard]] bool terminal_is_as_usual() const {
    termios settings{};
    return ::tcgetattr(theirs_.get(), &settings) == 0 && (settings.c_lflag & ICANON) != 0;
  }

 private:
  runtime::descriptor ours_;
  runtime::descriptor theirs_;
  std::optional<child_process> client_;
  std::string screen_;
};

}  // namespace

TEST_CASE("run passes on input, both outputs and the exit code, and keeps a log") {
  const test_daemon node;
  const std::string input(300'000, 'x');
  const reply ran =
      child_process{node.command({"run", "--", "sh", "-c", "cat; echo oops > /dev/stderr; exit 5"}),
                    input}
          .finish();
  CHECK(ran.code == 5);
  CHECK((ran.out == input));
  CHECK(ran.err == "oops\n");
  CHECK(node.allot({"logs", "1"}).out.size() == input.size() + 5);
}

TEST_CASE("run passes on Ctrl-C, and cancels its job if it is ended") {
  const test_daemon node{one_gpu()};
  child_process runs{
      node.command({"run", "--", "sh", "-c", "trap 'exit 42' INT; " + until_file("never")})};
  static_cast<void>(node.await_line("never.pid"));
  child_process waits{node.command({"run", "--", "true"})};
  REQUIRE(eventually([&] { return node.queue().at("jobs").size() == 2; }));
  waits.signal(SIGINT);
  CHECK(waits.finish().code == 130);
  CHECK(node.reaches("2", "cancelled"));

  const auto [sent, code, state] = GENERATE(table<int, int, std::string>(
      {{SIGINT, 42, "failed"}, {SIGTERM, 143, "cancelled"}, {SIGKILL, 137, "cancelled"}}));
  runs.signal(sent);
  CHECK(runs.finish().code == code);
  CHECK(node.reaches("1", state));
}

TEST_CASE("run passes on USR1, USR2 and HUP, and its job goes on") {
  const test_daemon node;
  child_process runs{node.command(
      {"run", "--", "sh", "-c",
       R"(for name in USR1 USR2 HUP; do trap "echo > $name" $name; done; )" + until_file("go")})};
  static_cast<void>(node.await_line("go.pid"));
  for (const auto& [number, name] :
       {std::pair{SIGUSR1, "USR1"}, std::pair{SIGUSR2, "USR2"}, std::pair{SIGHUP, "HUP"}}) {
    runs.signal(number);
    CHECK(node.await_line(name).empty());
  }
  node.write("go", "");
  CHECK(runs.finish().code == 0);
}

TEST_CASE("a closed terminal ends its job, even one that ignores HUP") {
  const test_daemon node;
  person_at_terminal person{node, {"run", "--", "sh", "-c", "trap '' HUP; " + until_file("never")}};
  static_cast<void>(node.await_line("never.pid"));
  person.close_terminal();
  CHECK(person.finish() == 128 + SIGHUP);
  CHECK(node.reaches("1", "cancelled"));
}

TEST_CASE("run, wait and logs go on through a restart of the daemon") {
  test_daemon node{one_gpu()};
  child_process runs{
      node.command({"run", "--", "sh", "-c", "echo a; " + until_file("go") + "; echo b; exit 4"})};
  static_cast<void>(node.await_line("go.pid"));
  child_process waits{node.command({"run", "--", "echo", "c"})};
  child_process follows{node.command({"logs", "-f", "1"})};
  REQUIRE(
      eventually([&] { return node.queue().at("jobs").size() == 2 && !follows.out().empty(); }));
  node.stop(SIGKILL);
  node.write("go", "");
  CHECK(eventually([&] { return runs.out() == "a\nb\n"; }));
  node.start();
  CHECK(runs.finish().code == 4);
  CHECK(waits.finish().out == "c\n");
  CHECK(follows.finish().out == "a\nb\n");
  CHECK(node.queue().at("jobs").size() == 2);
}

TEST_CASE("from a terminal, run gives a pty of the same size, and Ctrl-C is the job's") {
  const test_daemon node;
  node.write("talk.sh", R"sh(stty size < /dev/tty
      read line; echo got $line
      until [ "$(stty size)" = '20 50' ]; do sleep 0.02; done
      trap 'exit 42' INT; echo resized
      while :; do sleep 0.02; done)sh");
  person_at_terminal person{node, {"run", "--", "sh", "talk.sh"}};
  REQUIRE(person.sees("33 99"));
  person.type("hello\r");
  REQUIRE(person.sees("got hello"));
  person.resize({20, 50, 0, 0});
  REQUIRE(person.sees("resized"));
  person.type("\x03");
  CHECK(person.finish() == 42);
  CHECK(person.terminal_is_as_usual());
}

TEST_CASE("from a terminal, run says why it waits, when protection ends and when notice comes") {
  const test_daemon node{one_gpu()};
  node.submit(until_file("go"), {"--account", "first"});
  person_at_terminal person{node, {"run", "--min-runtime", "1s", "--", "sleep", "600"}};
  CHECK(person.sees("job 2: It is not resumable and no time limit protects it"));
  CHECK(person.sees("job 2: It waits"));
  CHECK(person.sees("Expected start in"));
  node.write("go", "");
  CHECK(person.sees("job 2 runs on GPU 0, protected until"));
  CHECK(person.sees("job 2 is no longer protected"));
  node.submit("true", {"--account", "third"});
  CHECK(person.sees("job 2 has notice, and is killed in 5m"));
  CHECK(person.finish() == 143);
  CHECK(person.sees("and it is not resumable"));
  CHECK(node.allot({"logs", "2"}).out.starts_with("allot: notice at "));
}

TEST_CASE("from a terminal, run says when the time limit has come") {
  const test_daemon node;
  person_at_terminal person{
      node, {"run", "--time-limit", "1s", "--", "sh", "-c", "trap '' TERM; " + until_file("go")}};
  CHECK(person.sees("job 1 has notice, and is killed in 5m: it reached its time limit"));
  // The supervisor's clock began a moment later, and a job that ends before its notice completes.
  REQUIRE(eventually([&] { return mentions(node.allot({"logs", "1"}).out, "allot: notice at "); }));
  node.write("go", "");
  CHECK(person.finish() != 0);
}

TEST_CASE("from a terminal, a program saves before the script that leads its session ends") {
  const test_daemon node;
  node.write("save.sh", "trap 'sleep 0.2; echo saved; exit' TERM; " + until_file("never"));
  person_at_terminal person{node, {"run", "--", "bash", "-c", "sh save.sh; touch next"}};
  static_cast<void>(node.await_line("never.pid"));
  CHECK(node.allot({"cancel", "1"}).code == 0);
  CHECK(person.sees("saved"));
  CHECK(person.finish() == 143);
  CHECK_FALSE(std::filesystem::exists(node.folder() / "next"));
}

}  // namespace allot::test
