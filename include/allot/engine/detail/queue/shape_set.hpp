#pragma once

#include <allot/detail/bits.hpp>
#include <array>
#include <cstddef>
#include <cstdint>

namespace allot::detail {

/// 256 bits. Unlike `std::bitset`, it tests an intersection without a temporary or a branch.
class shape_set {
 public:
  [[nodiscard]] static shape_set all() {
    shape_set every;
    every.words_.fill(~std::uint64_t{0});
    return every;
  }

  [[nodiscard]] bool operator[](std::size_t bit) const {
    return ((words_[bit / 64] >> (bit % 64)) & 1U) != 0;
  }

  shape_set& set(std::size_t bit, bool value = true) {
    const std::uint64_t mask = std::uint64_t{1} << (bit % 64);
    words_[bit / 64] = (words_[bit / 64] & ~mask) | (value ? mask : 0);
    return *this;
  }

  void reset(std::size_t bit) { set(bit, false); }

  /// Not 0 if the two have a bit in common.
  [[nodiscard]] std::uint64_t shared(const shape_set& other) const {
    return (words_[0] & other.words_[0]) | (words_[1] & other.words_[1]) |
           (words_[2] & other.words_[2]) | (words_[3] & other.words_[3]);
  }

  [[nodiscard]] bool any() const { return shared(*this) != 0; }

  void each(auto visit) const {
    for (std::size_t at = 0; at < size; ++at) {
      for (std::uint64_t left = words_[at]; left != 0;) visit(at * 64 + take_bit(left));
    }
  }

  shape_set& operator|=(const shape_set& other) {
    for (std::size_t at = 0; at < size; ++at) words_[at] |= other.words_[at];
    return *this;
  }

  shape_set& operator-=(const shape_set& other) {
    for (std::size_t at = 0; at < size; ++at) words_[at] &= ~other.words_[at];
    return *this;
  }

  [[nodiscard]] friend shape_set operator|(shape_set left, const shape_set& right) {
    return left |= right;
  }

  [[nodiscard]] friend shape_set operator&(shape_set left, const shape_set& right) {
    for (std::size_t at = 0; at < size; ++at) left.words_[at] &= right.words_[at];
    return left;
  }

  [[nodiscard]] friend shape_set operator-(shape_set left, const shape_set& right) {
    return left -= right;
  }

 private:
  static constexpr std::size_t size = 4;

  std::array<std::uint64_t, size> words_{};
};

}  // namespace allot::detail
