#include "support/paths.hpp"

namespace allot::test {

std::filesystem::path source_dir() { return ALLOT_SOURCE_DIR; }
std::filesystem::path build_dir() { return ALLOT_BUILD_DIR; }

}  // namespace allot::test
