#pragma once

#include <algorithm>

#include "os/descriptor.hpp"

namespace allot::runtime {

/// Like `read_some`, but passes over a file's holes, which would read as zero bytes.
[[nodiscard]] inline std::string read_past_holes(int file) {
  const off_t from = ::lseek(file, ::lseek(file, 0, SEEK_CUR), SEEK_DATA);
  if (from < 0) return errno == ENXIO ? "" : read_some(file);
  const off_t until = ::lseek(file, from, SEEK_HOLE);
  ::lseek(file, from, SEEK_SET);
  std::string data = read_some(file);
  data.resize(std::min(data.size(), static_cast<std::size_t>(until - from)));
  ::lseek(file, from + std::ssize(data), SEEK_SET);
  return data;
}

}  // namespace allot::runtime
