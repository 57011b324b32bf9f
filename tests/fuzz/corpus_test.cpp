#include <fstream>
#include <sstream>

#include "fuzz/targets.hpp"
#include "support/catch.hpp"
#include "support/paths.hpp"

namespace allot::test {
namespace {

TEST_CASE("each parser keeps its promises on the fuzzer's seeds and findings") {
  for (const fuzz_target& target : fuzz_targets()) {
    const std::filesystem::path folder = source_dir() / "tests/fuzz/corpus" / target.name;
    CHECK_FALSE(std::filesystem::is_empty(folder));
    for (const auto& file : std::filesystem::directory_iterator{folder}) {
      CAPTURE(file.path());
      std::ostringstream bytes;
      bytes << std::ifstream{file.path(), std::ios::binary}.rdbuf();
      CHECK_NOTHROW(target.feed(bytes.str()));
    }
  }
}

}  // namespace
}  // namespace allot::test
