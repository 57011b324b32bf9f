#include "os/descriptor.hpp"

#include <fcntl.h>
#include <poll.h>

#include <array>

namespace allot::runtime {

pipe_ends open_pipe() {
  std::array<int, 2> ends{};
  checked(::pipe2(ends.data(), O_CLOEXEC), "cannot make a pipe");
  return {descriptor{ends[0]}, descriptor{ends[1]}};
}

void fill_standard_streams() {
  descriptor next{::open("/dev/null", O_RDWR)};
  while (next && next.get() <= STDERR_FILENO) {
    static_cast<void>(next.release());
    next = descriptor{::open("/dev/null", O_RDWR)};
  }
}

void never_block(int file) { ::fcntl(file, F_SETFL, ::fcntl(file, F_GETFL) | O_NONBLOCK); }

bool write_all(int file, std::string_view bytes) {
  while (!bytes.empty()) {
    if (const ssize_t written = ::write(file, bytes.data(), bytes.size()); written >= 0) {
      bytes.remove_prefix(static_cast<std::size_t>(written));
    } else if (errno == EAGAIN) {
      pollfd room{file, POLLOUT, 0};
      ::poll(&room, 1, -1);
    } else if (errno != EINTR) {
      return false;
    }
  }
  return true;
}

std::string read_some(int file) {
  std::array<char, 65536> buffer;
  const ssize_t size = TEMP_FAILURE_RETRY(::read(file, buffer.data(), buffer.size()));
  return {buffer.data(), size > 0 ? static_cast<std::size_t>(size) : 0};
}

std::string read_rest(int file) {
  std::string text;
  for (std::string more; !(more = read_some(file)).empty();) text += more;
  return text;
}

std::string read_file(const std::string& path) {
  return read_rest(descriptor{::open(path.c_str(), O_RDONLY | O_CLOEXEC)}.get());
}

}  // namespace allot::runtime
