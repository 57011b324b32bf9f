#include "os/console.hpp"

#include <cstdio>
#include <system_error>

#include "text/text.hpp"

namespace allot::runtime {

void print(std::string_view result) {
  if (std::fwrite(result.data(), 1, result.size(), stdout) != result.size() ||
      std::fflush(stdout) != 0) {
    throw std::system_error{errno, std::generic_category(), "cannot write the result"};
  }
}

/// It never throws: a daemon must go on when its own log is on the disk that is full.
void tell(const std::string& message) {
  static_cast<void>(std::fputs(("allot: " + printable(message) + "\n").c_str(), stderr));
}

}  // namespace allot::runtime
