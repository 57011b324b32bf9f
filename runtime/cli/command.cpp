#include "cli/command.hpp"

#include <fmt/core.h>

#include <cstdio>
#include <system_error>

#include "formats/text.hpp"

namespace allot::runtime {

void print(std::string_view result) {
  if (std::fwrite(result.data(), 1, result.size(), stdout) != result.size() ||
      std::fflush(stdout) != 0) {
    throw std::system_error{errno, std::generic_category(), "cannot write the result"};
  }
}

void tell(const std::string& message) { fmt::print(stderr, "allot: {}\n", printable(message)); }

}  // namespace allot::runtime
