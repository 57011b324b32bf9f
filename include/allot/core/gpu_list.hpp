#pragma once

#include <allot/core/cluster.hpp>
#include <range/v3/view/chunk_by.hpp>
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

/// The same as text, such as `0-3;8-11`.
[[nodiscard]] inline std::string gpu_list(const cluster& machines, const block& gpus) {
  const std::vector<int> numbers = gpu_numbers(machines, gpus);
  const auto consecutive = [](int left, int right) { return left + 1 == right; };
  std::string text;
  for (const auto run : numbers | ranges::views::chunk_by(consecutive)) {
    if (!text.empty()) text += ';';
    text += std::to_string(run.front());
    if (run.size() > 1) text.append("-").append(std::to_string(run.back()));
  }
  return text;
}

}  // namespace allot
