#pragma once

#include <allot/core/block.hpp>
#include <bit>
#include <span>
#include <string_view>

namespace allot::detail {

/// Consecutive GPUs of one node.
struct stretch {
  int first = 0;
  int length = 0;
};

/// Removes and returns the lowest stretch of set bits. `mask` must not be 0.
[[nodiscard]] constexpr stretch take_stretch(gpu_mask& mask) {
  const int first = std::countr_zero(mask);
  const int length = std::countr_one(mask >> first);
  mask &= mask + (gpu_mask{1} << first);
  return {first, length};
}

/// Removes and returns the position of the lowest set bit. `mask` must not be 0.
[[nodiscard]] constexpr unsigned take_bit(std::uint64_t& mask) {
  const int lowest = std::countr_zero(mask);
  mask &= mask - 1;
  return static_cast<unsigned>(lowest);
}

/// A hash that is the same on every machine, and under which any one wrong byte shows.
[[nodiscard]] constexpr std::uint64_t fnv_1a(std::string_view bytes) {
  std::uint64_t sum = 0xcbf29ce484222325U;
  for (const char byte : bytes) sum = (sum ^ static_cast<unsigned char>(byte)) * 0x100000001b3U;
  return sum;
}

[[nodiscard]] constexpr std::size_t words_for(std::size_t bits) { return (bits + 63) / 64; }

constexpr void set_bit(std::span<std::uint64_t> words, node_id node, bool value) {
  const std::uint64_t bit = std::uint64_t{1} << (node % 64);
  words[node / 64] = value ? words[node / 64] | bit : words[node / 64] & ~bit;
}

[[nodiscard]] constexpr bool has_bit(std::span<const std::uint64_t> words, node_id node) {
  return ((words[node / 64] >> (node % 64)) & 1U) != 0;
}

/// Calls `visit` on each node of both sets, lowest first, until it returns true.
constexpr bool any_node(std::span<const std::uint64_t> nodes, std::span<const std::uint64_t> within,
                        auto visit) {
  for (std::size_t word = 0; word < nodes.size(); ++word) {
    for (std::uint64_t left = nodes[word] & within[word]; left != 0;) {
      if (visit(static_cast<node_id>(word * 64 + take_bit(left)))) return true;
    }
  }
  return false;
}

}  // namespace allot::detail
