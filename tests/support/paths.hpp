#pragma once

#include <filesystem>

namespace allot::test {

[[nodiscard]] std::filesystem::path source_dir();
[[nodiscard]] std::filesystem::path build_dir();
[[nodiscard]] inline std::filesystem::path program() { return build_dir() / "allot"; }

}  // namespace allot::test
