#include "study/replay/parallel.hpp"

#include <poll.h>
#include <pty.h>
#include <unistd.h>

#include <array>
#include <latch>
#include <thread>

#include "support/catch.hpp"

namespace allot::test {
namespace {

/// What comes from a terminal up to `wanted`, or until nothing comes for a minute.
std::string read_until(int terminal, std::string_view wanted) {
  std::string text;
  pollfd ready{.fd = terminal, .events = POLLIN, .revents = 0};
  for (char next = 0; !text.ends_with(wanted) && text.size() < 10'000; text += next) {
    if (poll(&ready, 1, 60'000) != 1 || read(terminal, &next, 1) != 1) break;
  }
  return text;
}

TEST_CASE("work runs side by side, but no more of it than is allowed") {
  std::latch all_three{3};
  std::array<std::thread::id, 20> done_by{};
  runtime::in_parallel(
      done_by.size(),
      [&](std::size_t at) {
        if (at < 3) all_three.arrive_and_wait();
        done_by.at(at) = std::this_thread::get_id();
      },
      3);
  for (const std::thread::id worker : done_by) {
    CHECK((worker == done_by[0] || worker == done_by[1] || worker == done_by[2]));
  }
}

TEST_CASE("a failure stops the work that has not begun") {
  std::size_t begun = 0;
  const auto fail_third = [&](std::size_t /*at*/) {
    if (++begun == 3) throw std::runtime_error{"the third"};
  };
  CHECK(message_of<std::runtime_error>([&] { runtime::in_parallel(9, fail_third, 1); }) ==
        "the third");
  CHECK(begun == 3);
}

TEST_CASE("progress shows on a terminal, and is wiped at the end") {
  int screen = -1;
  int device = -1;
  REQUIRE(openpty(&screen, &device, nullptr, nullptr, nullptr) == 0);
  std::FILE* terminal = fdopen(device, "w");
  const std::string line = "Replaying [###############     ]  75%, 1 of 2 done";
  {
    runtime::progress_line progress{2, terminal, 0ms};
    progress.part_done(0) = 1;
    progress.part_done(1) = 0.5;
    CHECK(mentions(read_until(screen, line), line));
  }
  const std::string wiped = "\r" + std::string(line.size(), ' ') + "\r";
  CHECK(mentions(read_until(screen, wiped), wiped));
  CHECK((std::fclose(terminal) == 0 && close(screen) == 0));
}

TEST_CASE("progress stays out of a file") {
  std::FILE* log = std::tmpfile();
  REQUIRE(log != nullptr);
  {
    const runtime::progress_line progress{1, log, 0ms};
    std::this_thread::sleep_for(100ms);
  }
  CHECK(std::ftell(log) == 0);
  CHECK(std::fclose(log) == 0);
}

}  // namespace
}  // namespace allot::test
