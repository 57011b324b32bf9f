// The entry point for libFuzzer. `run` builds it.

#include <cstdint>
#include <cstdlib>
#include <stdexcept>

#include "fuzz/targets.hpp"

namespace {

const allot::test::fuzz_target& chosen_target() {
  const char* name = std::getenv("ALLOT_FUZZ_TARGET");  // NOLINT(concurrency-mt-unsafe)
  for (const allot::test::fuzz_target& target : allot::test::fuzz_targets()) {
    if (name != nullptr && target.name == name) return target;
  }
  throw std::invalid_argument{"ALLOT_FUZZ_TARGET must name a folder of tests/fuzz/corpus"};
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const allot::test::fuzz_target& target = chosen_target();
  target.feed({reinterpret_cast<const char*>(data), size});
  return 0;
}
