#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

/// Each command returns its result, which the caller prints. All else goes to stderr at once.
namespace allot::runtime {

struct simulate_options {
  std::string scenario{};
  std::optional<std::string> policy{};
  std::optional<std::string> jobs{};
  std::optional<std::string> schedule{};
  std::optional<std::string> why{};
  std::optional<std::string> at{};
  bool json = false;
};

struct compare_options {
  std::string scenario{};
  std::optional<std::string> jobs{};
  std::vector<std::string> policies{};
  bool json = false;
};

struct demo_options {
  std::uint64_t seed = 1;
  std::vector<std::string> policies{};
  bool json = false;
};

[[nodiscard]] std::string simulate(const simulate_options& options);
[[nodiscard]] std::string compare(const compare_options& options);
[[nodiscard]] std::string demo(const demo_options& options);

/// Writes a line to stderr.
void tell(const std::string& message);

}  // namespace allot::runtime
