#pragma once

#include <allot/detail/buffer.hpp>
#include <bit>
#include <cstdint>

namespace allot::detail {

/// A key for each of so many numbers. It knows the least, and a change costs a logarithm at most.
class min_tree {
 public:
  static constexpr std::int64_t none = INT64_MAX;

  /// Gives every number below `count` the key `none`.
  void reset(std::size_t count) {
    leaves_ = std::bit_ceil(count);
    keys_.resize(2 * leaves_);
    std::fill(keys_.begin(), keys_.end(), none);
  }

  void set(std::size_t number, std::int64_t key) {
    for (std::size_t at = leaves_ + number; at > 0 && keys_[at] != key; at /= 2) {
      keys_[at] = key;
      key = std::min(key, keys_[at ^ 1U]);
    }
  }

  [[nodiscard]] std::int64_t least() const { return keys_[1]; }

  /// The lowest number that has the least key.
  [[nodiscard]] std::uint32_t first() const {
    std::size_t at = 1;
    while (at < leaves_) at = 2 * at + (keys_[2 * at] == least() ? 0 : 1);
    return static_cast<std::uint32_t>(at - leaves_);
  }

 private:
  buffer<std::int64_t> keys_;
  std::size_t leaves_ = 0;
};

}  // namespace allot::detail
