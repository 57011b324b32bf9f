#pragma once

#include <allot/core/time.hpp>
#include <allot/sim/detail/level.hpp>
#include <cstdint>
#include <limits>
#include <vector>

namespace allot::runtime {

/// The mean number of GPUs in each step of a replay. Neighbouring steps with one mean are a piece.
struct gpu_curve {
  struct piece {
    std::int64_t steps = 0;
    std::int64_t thousandths = 0;
  };

  duration step{};
  std::vector<piece> pieces{};
};

/// Takes the shortest round step, from a second up, that needs at most `room` pieces. Each such
/// step divides the longer ones. The level counts only up to `most`.
[[nodiscard]] gpu_curve curve_of(sim::detail::level& gpus, instant end, std::size_t room,
                                 double most = std::numeric_limits<double>::infinity());

}  // namespace allot::runtime
