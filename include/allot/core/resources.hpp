#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>

namespace allot {

/// `resources` are counted in billionths of a CPU and of a GiB, so that their sums are exact.
inline constexpr std::int64_t resource_scale = 1'000'000'000;

/// An amount of CPUs and of memory.
struct resources {
  std::int64_t cpus = 0;
  std::int64_t memory = 0;

  [[nodiscard]] bool any() const { return (cpus | memory) != 0; }

  resources& operator+=(const resources& more) {
    return *this = {cpus + more.cpus, memory + more.memory};
  }
  resources& operator-=(const resources& less) { return *this += less * -1; }
  friend resources operator-(resources left, const resources& right) { return left -= right; }
  friend resources operator*(const resources& each, std::int64_t times) {
    return {each.cpus * times, each.memory * times};
  }
  friend bool operator==(const resources&, const resources&) = default;
};

namespace detail {

/// The most CPUs, or GiB, that a node can have or a job can ask for with one GPU.
inline constexpr double most_resources = 1e6;
/// What a node has of a resource that it sets no limit on. No sum of requests comes near it.
inline constexpr std::int64_t unlimited = std::int64_t{1} << 62;

[[nodiscard]] inline bool is_amount(double amount) {
  return amount >= 0 && amount <= most_resources;
}

/// Rounded down, and a node's up, so that parts which add up to a node always fit it.
[[nodiscard]] inline resources share_of(double cpus, double memory_gib, int gpus = 1) {
  const auto part = [gpus](double all) {
    return static_cast<std::int64_t>(all * resource_scale / gpus);
  };
  return {part(cpus), part(memory_gib)};
}

[[nodiscard]] inline resources capacity_of(std::optional<double> cpus,
                                           std::optional<double> memory_gib) {
  const auto whole = [](std::optional<double> all) {
    return all ? std::llround(std::ceil(*all * resource_scale)) : unlimited;
  };
  return {whole(cpus), whole(memory_gib)};
}

/// A job that asks for none of a resource fits even where that is overdrawn.
[[nodiscard]] inline bool fits_in(const resources& wanted, const resources& spare) {
  return wanted.cpus <= std::max<std::int64_t>(spare.cpus, 0) &&
         wanted.memory <= std::max<std::int64_t>(spare.memory, 0);
}

/// For how many of `gpus` GPUs `spare` has `per_gpu`.
[[nodiscard]] inline int gpus_served(const resources& spare, const resources& per_gpu, int gpus) {
  while (gpus > 0 && !fits_in(per_gpu * gpus, spare)) --gpus;
  return gpus;
}

}  // namespace detail
}  // namespace allot
