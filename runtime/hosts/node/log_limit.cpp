#include "hosts/node/log_limit.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>

#include "os/descriptor.hpp"

namespace allot::runtime {
namespace {

/// About the fastest that a program writes, so it cannot get far past the limit between two looks.
constexpr std::int64_t bytes_per_millisecond = 1'000'000;
constexpr duration least_wait = std::chrono::milliseconds{100};
constexpr duration most_wait = std::chrono::minutes{1};

/// Makes a hole of the bytes between the two offsets, and ends what is before it with a note.
void cut_log(int log, std::int64_t from, std::int64_t until, std::int64_t limit) {
  if (::fallocate(log, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, from, until - from) != 0) return;
  const std::string note = fmt::format(
      "\nallot: output is left out here, since a log holds at most {} bytes; --output has no "
      "limit\n",
      limit);
  ::lseek(log, from - std::ssize(note), SEEK_SET);
  write_all(log, note);
}

}  // namespace

duration keep_log_within(int log, std::int64_t limit) {
  // The given one only appends, and shares its place with others.
  const descriptor file{::open(fmt::format("/proc/self/fd/{}", log).c_str(), O_RDWR | O_CLOEXEC)};
  struct stat found {};
  if (::fstat(file.get(), &found) != 0) return most_wait;
  const std::int64_t block = found.st_blksize;
  const std::int64_t start_ends = std::max(limit / 4 / block * block, block);
  const std::int64_t hole_ends = std::max(::lseek(file.get(), start_ends, SEEK_DATA), start_ends);
  const std::int64_t room = limit - (found.st_size - (hole_ends - start_ends));
  if (room < 0) cut_log(file.get(), start_ends, (found.st_size - limit / 2) / block * block, limit);
  return std::clamp(duration{room / bytes_per_millisecond}, least_wait, most_wait);
}

}  // namespace allot::runtime
