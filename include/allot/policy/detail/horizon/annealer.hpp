#pragma once

#include <allot/detail/random.hpp>
#include <allot/policy/detail/horizon/grid.hpp>
#include <cmath>
#include <limits>

namespace allot::detail {

/// One job's place in the order in which the grid is filled, and where that put it.
struct gene {
  std::size_t job = 0;
  /// Whether it prefers the highest GPUs.
  bool high = false;
  grid_spot spot{};
};

/// Searches the orders in which jobs can be put on the grid, each at its earliest spot, for the
/// one of most value. It uses simulated annealing with a fixed number of steps.
class annealer {
 public:
  struct problem {
    const grid* base = nullptr;
    std::span<const grid_job> jobs;
    std::span<const grid_guard> guards;
    /// Jobs start in the slots before this. The rest are taken to follow back to back.
    std::size_t starts = 0;
    /// How many GPUs they then share.
    double later_gpus = 1;
    /// For each slot, how many GPUs must be free of jobs in both it and the slot before, if
    /// services are to keep within their swap caps. May be empty.
    std::span<const int> steady;
  };

  /// Improves `order`. `value(job, slot)` is what a job is worth if it
  /// starts in that slot.
  void solve(const problem& given, std::vector<gene>& order, int steps, auto value) {
    if (steps <= 0) return;
    given_ = given;
    values_.assign(given.jobs.size() * valued_slots(), std::numeric_limits<double>::quiet_NaN());
    double at_stake = 0;
    for (const gene& next : order) {
      at_stake += std::abs(worth(next.job, 0, value) - worth(next.job, given.starts, value));
    }
    at_stake /= static_cast<double>(order.size());
    swap_cost_ = at_stake * swap_penalty;
    double best = decode(order, 0, value);
    double heat = at_stake * first_heat;
    const double cooling = std::pow(last_heat / first_heat, 1.0 / steps);
    double current = best;
    current_ = order;
    for (int step = 0; step < steps; ++step) {
      heat *= cooling;
      trial_ = current_;
      const double tried = decode(trial_, mutate(trial_), value);
      if (tried < current && tried < current + heat * std::log(random_.fraction())) continue;
      current = tried;
      current_.swap(trial_);
      if (current > best + std::abs(best) * 1e-12) {
        best = current;
        order = current_;
      }
    }
  }

  void persist(auto& archive) { archive(random_); }

 private:
  // As parts of what a job typically loses by waiting.
  static constexpr double first_heat = 0.05;
  static constexpr double last_heat = 0.005;
  static constexpr double swap_penalty = 0.05;

  [[nodiscard]] std::size_t valued_slots() const { return given_.starts * 4; }

  double worth(std::size_t job, std::size_t slot, auto& value) {
    slot = std::min(slot, valued_slots() - 1);
    double& known = values_[job * valued_slots() + slot];
    if (std::isnan(known)) known = value(job, slot);
    return known;
  }

  /// Places the jobs from position `from` on; those before keep their spots. Returns the value.
  double decode(std::vector<gene>& order, std::size_t from, auto& value) {
    grid_ = *given_.base;
    double total = 0;
    double spilled = 0;
    for (std::size_t at = 0; at < order.size(); ++at) {
      gene& next = order[at];
      const grid_job& job = given_.jobs[next.job];
      if (at >= from) next.spot = grid_.earliest(job, next.high, given_.starts, given_.guards);
      if (next.spot.slot != grid_spot::nowhere) {
        grid_.put(job, next.spot);
        total += worth(next.job, next.spot.slot, value);
        continue;
      }
      const double area = job.width * static_cast<double>(job.length);
      const auto delay = static_cast<std::size_t>((spilled + area / 2) / given_.later_gpus);
      total += worth(next.job, given_.starts + delay, value);
      spilled += area;
    }
    for (std::size_t slot = 1; slot < given_.steady.size(); ++slot) {
      if (given_.steady[slot] == 0) continue;
      total -= swap_cost_ * std::max(0, given_.steady[slot] - grid_.free_through(slot));
    }
    return total;
  }

  /// Returns the first position that it changed.
  std::size_t mutate(std::vector<gene>& order) {
    const std::size_t one = random_.below(order.size());
    const std::size_t other = random_.below(order.size());
    const auto at = [&](std::size_t position) {
      return order.begin() + static_cast<std::ptrdiff_t>(position);
    };
    if (one == other || random_.chance(0.15)) {
      order[one].high = !order[one].high;
      return one;
    }
    if (random_.chance(0.3)) {
      std::swap(order[one], order[other]);
    } else if (one < other) {
      std::rotate(at(one), at(one + 1), at(other + 1));
    } else {
      std::rotate(at(other), at(one), at(one + 1));
    }
    return std::min(one, other);
  }

  problem given_;
  grid grid_;
  std::vector<gene> current_;
  std::vector<gene> trial_;
  std::vector<double> values_;
  double swap_cost_ = 0;
  random random_{1};
};

}  // namespace allot::detail
