#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace allot::runtime {

/// Appends a number of 0 or more as base64 digits of five bits, lowest first. The sixth bit says
/// that another digit follows. A row of a schedule takes a third of the room that it would as JSON.
inline void pack(std::string& text, std::int64_t number) {
  constexpr std::string_view digits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  auto rest = static_cast<std::uint64_t>(number);
  for (; rest >= 32; rest /= 32) text += digits[32 + rest % 32];
  text += digits[rest];
}

/// Appends the change from `last` to `next`, with its sign in the lowest bit, and moves `last` on.
inline void pack_change(std::string& text, std::int64_t& last, std::int64_t next) {
  pack(text, next >= last ? 2 * (next - last) : 2 * (last - next) - 1);
  last = next;
}

}  // namespace allot::runtime
