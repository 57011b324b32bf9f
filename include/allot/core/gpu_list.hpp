#pragma once

#include <allot/core/cluster.hpp>
#include <string>
#include <vector>

namespace allot {

/// The cluster-wide numbers of a block's GPUs, in order.
[[nodiscard]] inline std::vector<int> gpu_numbers(const cluster& machines, const block& gpus) {
  std::vector<int> numbers;
  for (const slice& part : gpus) {
    const std::uint32_t first = machines.layout_of(part.node).first_gpu;
    for (gpu_mask left = part.gpus; left != 0;) {
      numbers.push_back(static_cast<int>(first + detail::take_bit(left)));
    }
  }
  return numbers;
}

namespace detail {
/// Sorted numbers as ranges, such as `0-3,8`.
template <class Number>
[[nodiscard]] std::string fold_numbers(const std::vector<Number>& numbers, char separator) {
  std::string text;
  for (std::size_t first = 0, last = 0; first < numbers.size(); first = ++last) {
    while (last + 1 < numbers.size() && numbers[last] + 1 == numbers[last + 1]) ++last;
    text += join({{&separator, first > 0 ? 1U : 0U}, std::to_string(numbers[first])});
    if (last > first) text += join({"-", std::to_string(numbers[last])});
  }
  return text;
}
}  // namespace detail

/// A block's GPU numbers as text, such as `0-3;8-11`.
[[nodiscard]] std::string gpu_list(const cluster& machines, const block& gpus);

#ifdef ALLOT_DEFINITIONS
ALLOT_RARE std::string gpu_list(const cluster& machines, const block& gpus) {
  return detail::fold_numbers(gpu_numbers(machines, gpus), ';');
}
#endif

}  // namespace allot
