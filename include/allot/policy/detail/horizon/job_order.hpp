#pragma once

#include <allot/policy/detail/horizon/board.hpp>
#include <tuple>

namespace allot::detail {

[[nodiscard]] inline bool more_urgent(const planner_memory::candidate& left,
                                      const planner_memory::candidate& right) {
  return left.urgency != right.urgency ? left.urgency > right.urgency
                                       : left.sequence < right.sequence;
}

/// Puts waiting jobs in the order of most value, as far as the search has been earned.
template <class Cycle, class Options>
class job_order {
 public:
  using candidate = planner_memory::candidate;

  job_order(Cycle& cycle, const Options& options, planner_memory& memory, board<Cycle>& drawn)
      : cycle_{cycle}, options_{options}, memory_{memory}, board_{drawn} {}

  void weigh(std::span<candidate> jobs) const {
    for (candidate& next : jobs) next.urgency = urgency_of(cycle_[next.job], cycle_.now());
  }

  /// Moves the job of that `sequence` ahead of all that were no more urgent when they came. Else
  /// each newcomer would take over the block that is being kept for it.
  void keep_ahead(std::span<candidate> jobs, std::uint64_t sequence) const {
    const auto kept = std::ranges::find(jobs, sequence, &candidate::sequence);
    if (kept == jobs.end()) return;
    const auto at_first = [this](const candidate& next) {
      return urgency_of(cycle_[next.job], cycle_[next.job].since);
    };
    const double own = at_first(*kept);
    const auto passed = std::stable_partition(jobs.begin(), kept, [&](const candidate& next) {
      return at_first(next) > own + std::abs(own) * 1e-9;
    });
    std::rotate(passed, kept, kept + 1);
  }

  /// Moves the `depth` most urgent jobs to the front, and returns them. Those of the last plan keep
  /// their order among themselves.
  std::span<candidate> recall(std::span<candidate> jobs) {
    const std::span<candidate> chosen = jobs.first(depth_of(jobs.size()));
    std::nth_element(jobs.begin(), jobs.begin() + std::ssize(chosen), jobs.end(), more_urgent);
    std::sort(chosen.begin(), chosen.end(), more_urgent);
    std::vector<candidate>& known = memory_.reordered;
    known.clear();
    for (std::size_t at = 0; at < chosen.size(); ++at) {
      chosen[at].rank = at;
      if (is_known(chosen[at])) known.push_back(chosen[at]);
    }
    std::sort(known.begin(), known.end(), [this](const candidate& left, const candidate& right) {
      return std::tie(memory_.hints[left.job].position, left.rank) <
             std::tie(memory_.hints[right.job].position, right.rank);
    });
    auto next = known.begin();
    for (candidate& place : chosen) {
      const bool was_known = is_known(place);
      if (was_known) place = *next++;
      place.high = was_known && memory_.hints[place.job].high;
    }
    remember(chosen);
    return chosen;
  }

  /// Whether a search of this many jobs has been earned.
  [[nodiscard]] bool can_search(std::size_t jobs) const {
    return jobs > 0 && credit() >= cost_of(jobs) - 1e-9;
  }

  /// Spends that, and reorders `chosen`.
  void search(std::span<candidate> chosen) {
    memory_.credit = credit() - cost_of(chosen.size());
    memory_.credited_at = cycle_.now();
    std::vector<candidate>& before = memory_.reordered;
    before.assign(chosen.begin(), chosen.end());
    memory_.jobs.clear();
    memory_.order.clear();
    for (const candidate& next : chosen) {
      memory_.order.push_back({memory_.jobs.size(), next.high});
      memory_.jobs.push_back(board_.on_grid(cycle_[next.job]));
    }
    const auto value = [&](std::size_t job, std::size_t slot) {
      return value_of(cycle_[before[job].job], board_.time_of(slot));
    };
    // On more GPUs a step also costs more for each word, as blocks span nodes.
    const double steps = options_.effort * part_for(chosen.size()) /
                         std::sqrt(static_cast<double>(memory_.layout.words()));
    memory_.search.solve(board_.problem(), memory_.order, static_cast<int>(steps), value);
    for (std::size_t at = 0; at < chosen.size(); ++at) {
      chosen[at] = before[memory_.order[at].job];
      chosen[at].high = memory_.order[at].high;
    }
    remember(chosen);
  }

  /// Whether laying out this many jobs costs too little to be worth avoiding.
  [[nodiscard]] bool is_small(std::size_t jobs) const { return size_of(jobs) <= 8 * usual_size; }

 private:
  static constexpr double usual_size = 32;

  [[nodiscard]] double value_of(const job_record& job, instant start) const {
    const double value = options_.value(cycle_, job, start);
    return std::isfinite(value) ? value : 0;
  }

  [[nodiscard]] double urgency_of(const job_record& job, instant time) const {
    const double loss = value_of(job, time) - value_of(job, time + options_.length);
    return loss / (job.size.gpus * std::max(to_hours(job.expected), 1e-3));
  }

  [[nodiscard]] bool is_known(const candidate& next) const {
    return memory_.hints.ensure(next.job).sequence == next.sequence;
  }

  void remember(std::span<const candidate> chosen) {
    for (std::size_t at = 0; at < chosen.size(); ++at)
      memory_.hints.ensure(chosen[at].job) = {chosen[at].sequence, at, chosen[at].high};
  }

  [[nodiscard]] std::size_t depth_of(std::size_t jobs) const {
    return std::min(jobs, static_cast<std::size_t>(options_.depth));
  }

  [[nodiscard]] double credit() const {
    return std::min(2.0, memory_.credit + to_hours(cycle_.now() - memory_.credited_at) /
                                              to_hours(options_.step));
  }

  /// A step costs jobs times words, so large plans get fewer; tiny ones need fewer.
  [[nodiscard]] double size_of(std::size_t jobs) const {
    return static_cast<double>(depth_of(jobs) * memory_.layout.words());
  }
  [[nodiscard]] double part_for(std::size_t jobs) const {
    return std::min(static_cast<double>(depth_of(jobs)) / usual_size, usual_size / size_of(jobs));
  }
  [[nodiscard]] double cost_of(std::size_t jobs) const {
    return part_for(jobs) * size_of(jobs) / usual_size;
  }

  Cycle& cycle_;
  const Options& options_;
  planner_memory& memory_;
  board<Cycle>& board_;
};

}  // namespace allot::detail
