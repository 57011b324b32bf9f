#pragma once

#include <allot/testing/busy_cluster.hpp>
#include <array>
#include <cmath>
#include <numbers>

namespace allot::bench {

/// The busy cluster of 1,024 GPUs, with all that a real site adds to it.
class mixed_site {
 public:
  /// Three models, each in a fabric of its own with racks of eight nodes.
  [[nodiscard]] static cluster machines() {
    std::vector<node> nodes;
    for (int number = 0; number < size.gpus / 8; ++number) {
      const std::string model = number < 64 ? "H100" : number < 104 ? "B200" : "B300";
      nodes.push_back({.model = model,
                       .group = model + "/rack-" + std::to_string(number / 8),
                       .cpus = number < 64 ? 96 : 128,
                       .memory_gib = number < 64 ? 768 : 1024});
    }
    return cluster{nodes};
  }

  /// Every fifth team has a cap, at about what it would use without one.
  [[nodiscard]] static presets::options options() {
    presets::options made = size.options();
    const int teams = size.accounts / 10;
    for (int team = 0; team < teams; team += 5)
      made.budgets.lines.push_back(
          {"t" + std::to_string(team), 1.0, 0.8 * size.gpus * 168 / teams});
    made.realtime.services = {
        {.name = "chat", .warmup = std::chrono::minutes{3}},
        {.name = "code", .gpus_per_replica = 4, .warmup = std::chrono::minutes{5}}};
    return made;
  }

  template <class Scheduler>
  [[nodiscard]] static testing::busy_cluster<Scheduler> host(Scheduler scheduler) {
    const auto decorate = [dice = detail::random{2}](job<>& request, instant /*now*/) mutable {
      vary(request, dice);
    };
    return {std::move(scheduler), size, decorate, {traffic("chat", 96, 0), traffic("code", 48, 1)}};
  }

 private:
  static constexpr testing::cluster_scale size{};

  static void vary(job<>& request, detail::random& dice) {
    constexpr std::array models{"", "", "", "H100", "B200", "B300|B200"};
    request.model = models[static_cast<std::size_t>(dice.below(models.size()))];
    if (request.gpus >= 8 && request.gpus <= 64 && dice.below(4) == 0)
      request.nodes = request.gpus / 4;
    // A job that fills its nodes can have no more than the smaller ones do.
    request.cpus = request.gpus * 4 * (1 + dice.below(request.gpus < 8 ? 4 : 3));
    request.memory_gib = request.gpus * 32 * (1 + dice.below(3));
    request.resumable = dice.below(2) == 0;
    // Limits are no shorter than the job, and no two are the same.
    const duration least =
        request.min_runtime < longest_min_runtime ? *request.min_runtime : *request.estimate;
    request.time_limit =
        least + duration{std::llround(dice.fraction() * static_cast<double>(least.count()) / 4)};
    request.estimate.reset();
  }

  /// A daily curve down to a quarter of the peak, with up to 10% noise, reported every five
  /// minutes. It repeats after five days, so that neither the day nor the week foretells the noise.
  [[nodiscard]] static sim::traffic traffic(const char* name, int peak, int offset_minutes) {
    sim::traffic made{name, {.repeat = std::chrono::hours{5 * 24}}};
    detail::random dice{static_cast<std::uint64_t>(peak)};
    for (int step = 0; step < 5 * 288; ++step) {
      const double busy = 0.625 - 0.375 * std::cos(step * std::numbers::pi / 144);
      const double level = peak * busy * (0.9 + 0.2 * dice.fraction());
      made.curve.points.push_back({std::chrono::minutes{5 * step + 2 + offset_minutes},
                                   static_cast<int>(std::lround(level))});
    }
    return made;
  }
};

}  // namespace allot::bench
