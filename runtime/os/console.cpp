#include "os/console.hpp"

#include <poll.h>
#include <unistd.h>

#include <climits>
#include <cstdio>
#include <system_error>
#include <utility>

#include "text/text.hpp"

namespace allot::runtime {
namespace {

bool tell_waits = true;
std::size_t untold_lines = 0;

/// A reader that is only slow gets a moment, but not for each line.
bool stderr_has_room() {
  pollfd stream{STDERR_FILENO, POLLOUT, 0};
  return TEMP_FAILURE_RETRY(::poll(&stream, 1, untold_lines == 0 ? 200 : 0)) > 0;
}

}  // namespace

void print(std::string_view result) {
  if (std::fwrite(result.data(), 1, result.size(), stdout) != result.size() ||
      std::fflush(stdout) != 0) {
    throw std::system_error{errno, std::generic_category(), "cannot write the result"};
  }
}

/// It never throws: a daemon must go on when its own log is on the disk that is full.
void tell(const std::string& message) {
  std::string text = "allot: " + printable(message);
  if (!tell_waits) {
    if (!stderr_has_room()) return static_cast<void>(++untold_lines);
    if (const std::size_t count = std::exchange(untold_lines, 0); count > 0) {
      text.insert(
          0, "allot: " + std::to_string(count) + " lines are left out, since nobody read them\n");
    }
    // The room is for no more than this.
    text.resize(std::min<std::size_t>(text.size(), PIPE_BUF - 1));
  }
  static_cast<void>(std::fputs((text + "\n").c_str(), stderr));
}

void never_wait_to_tell() { tell_waits = false; }

}  // namespace allot::runtime
