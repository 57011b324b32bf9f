#pragma once

#include <span>
#include <string_view>

namespace allot::test {

/// Feeds bytes to one parser. It may refuse them, and throws only if it breaks a promise.
struct fuzz_target {
  /// Also the name of its folder in `corpus/`.
  std::string_view name;
  void (*feed)(std::string_view bytes);
};

[[nodiscard]] std::span<const fuzz_target> fuzz_targets();

}  // namespace allot::test
