#pragma once

#include <cstdint>

namespace allot::detail {

/// SplitMix64 (Steele, Lea and Flood, 2014). The standard distributions differ between libraries,
/// and results here must repeat everywhere.
class random {
 public:
  explicit random(std::uint64_t seed = 0) : state_{seed} {}

  std::uint64_t next() {
    std::uint64_t mixed = state_ += 0x9e3779b97f4a7c15U;
    mixed = (mixed ^ (mixed >> 30U)) * 0xbf58476d1ce4e5b9U;
    mixed = (mixed ^ (mixed >> 27U)) * 0x94d049bb133111ebU;
    return mixed ^ (mixed >> 31U);
  }

  /// From 0 to `count - 1`, for a count below 2^32.
  template <class Integer>
  Integer below(Integer count) {
    return static_cast<Integer>(((next() >> 32U) * static_cast<std::uint64_t>(count)) >> 32U);
  }

  /// Above 0 and at most 1.
  double fraction() { return static_cast<double>((next() >> 11U) + 1) * 0x1p-53; }

  bool chance(double probability) { return fraction() <= probability; }

  void persist(auto& archive) { archive(state_); }

 private:
  std::uint64_t state_;
};

}  // namespace allot::detail
