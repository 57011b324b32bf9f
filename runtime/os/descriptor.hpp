#pragma once

#include <unistd.h>

#include <cerrno>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

namespace allot::runtime {

/// Owns an open file, and closes it.
class descriptor {
 public:
  descriptor() = default;
  explicit descriptor(int number) : number_{number} {}
  descriptor(descriptor&& other) noexcept : number_{other.release()} {}
  descriptor& operator=(descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    other.reset();
    return *this;
  }
  ~descriptor() { reset(); }

  [[nodiscard]] int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }
  [[nodiscard]] int release() { return std::exchange(number_, -1); }
  void reset() {
    if (number_ >= 0) ::close(release());
  }

 private:
  int number_ = -1;
};

/// Passes on the result of a system call, or throws `what` with the system's reason.
template <class Result>
Result checked(Result result, const std::string& what) {
  if (result < 0) throw std::system_error{errno, std::generic_category(), what};
  return result;
}

struct pipe_ends {
  descriptor read{};
  descriptor write{};
};

/// Neither end survives an exec.
[[nodiscard]] pipe_ends open_pipe();

/// Opens /dev/null on whichever of stdin, stdout and stderr is closed, so that no file lands there.
void fill_standard_streams();

void never_block(int file);

/// Writes all of `bytes`, waiting if need be. False if it cannot.
bool write_all(int file, std::string_view bytes);

/// One read of up to 64 KiB. Empty at the end, on an error, or if a non-blocking file has nothing.
[[nodiscard]] std::string read_some(int file);

/// Reads until that gives nothing.
[[nodiscard]] std::string read_rest(int file);

/// All of a small file, or nothing if it cannot be read.
[[nodiscard]] std::string read_file(const std::string& path);

}  // namespace allot::runtime
