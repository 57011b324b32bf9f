#pragma once

#include <allot/core/gpu_list.hpp>
#include <allot/engine/scheduler.hpp>
#include <allot/testing/detail/gpus_per_user.hpp>
#include <allot/testing/detail/victim_watch.hpp>
#include <allot/testing/naive_planner.hpp>

namespace allot::testing::detail {

struct violation : std::runtime_error {
  using std::runtime_error::runtime_error;
};

inline void require(bool holds, const char* otherwise) {
  if (!holds) throw violation{otherwise};
}

[[nodiscard]] inline std::string describe(const cluster& machines,
                                          std::span<const decision> decisions) {
  std::string text;
  for (const decision& next : decisions) {
    const char* const granted = next.what == action::start ? "start" : "fund";
    text += allot::detail::join(
        {text.empty() ? "" : ", ", next.what == action::preempt ? "preempt" : granted, " job ",
         std::to_string(next.run.job), " on GPUs ", gpu_list(machines, next.gpus),
         next.for_job ? " for job " + std::to_string(*next.for_job) : ""});
  }
  return text.empty() ? "nothing" : text;
}

/// Either planner in one type, so that a composition is compiled once. The naive one is always
/// ready to decide, since it keeps no track of when gates open.
struct either_planner {
  using roles = allot::roles<role::planner>;

  bool naive = false;

  void plan(auto& cycle) const {
    if (!naive) return cycle.walk_queue();
    naive_planner::plan(cycle);
    cycle.wake_at(cycle.now() + duration{1});
  }
};

template <class... Policies>
constexpr bool has_planner(allot::detail::type_list<Policies...> /*all*/) {
  return (allot::detail::plays<Policies, role::planner> || ...);
}

/// A planner of the composition's own has no caches to turn off.
template <class Data, class Policies>
auto make_twin(const cluster& machines, const Policies& policies, gpus_per_user gate,
               notice_tap tap, bool naive) {
  if constexpr (has_planner(allot::detail::with_needs(allot::detail::flattened<Policies>{}))) {
    return make_scheduler<Data>(machines, policies, gate, tap);
  } else {
    return make_scheduler<Data>(machines, policies, gate, tap, either_planner{naive});
  }
}

/// Three schedulers that hear the same events and must answer alike: one as users run it, one
/// without the queue's caches, and one that keeps being saved and loaded.
template <class Scheduler>
class twins {
 public:
  twins(Scheduler fast, Scheduler naive)
      : fast_{std::move(fast)}, restored_{fast_}, naive_{std::move(naive)} {}

  /// Returns whether they accepted it.
  bool tell(auto event) {
    const status answer = event(fast_);
    require(answer.code == event(naive_).code && answer.code == event(restored_).code,
            "two schedulers answered one event differently");
    return answer.ok();
  }

  [[nodiscard]] std::span<const decision> decide(instant now) {
    const bool is_due = fast_.next_wakeup() <= now;
    const std::span<const decision> decisions = fast_.decide(now);
    compare(decisions, is_due ? naive_.decide(now) : decisions, "; without the queue's caches: ",
            ". A policy is impure, or claims too wide a scope or reads_only_shapes");
    compare(decisions, restored_.decide(now),
            "; after a snapshot: ", ". A policy is impure, or persists too little");
    require(fast_.next_wakeup() == restored_.next_wakeup(),
            "after a snapshot, the scheduler wakes at another time");
    return decisions;
  }

  void restart() {
    const std::string saved = restored_.snapshot();
    if (const status loaded = restored_.load(saved); !loaded) throw violation{loaded.message};
    require(restored_.snapshot() == saved, "a snapshot changed on being loaded and taken again");
  }

  [[nodiscard]] const Scheduler& fast() const { return fast_; }

 private:
  void compare(std::span<const decision> made, std::span<const decision> other, const char* whose,
               const char* advice) const {
    const auto same = [](const decision& left, const decision& right) {
      return left == right && left.sequence == right.sequence && left.for_job == right.for_job &&
             left.for_booking == right.for_booking;
    };
    if (std::ranges::equal(made, other, same)) return;
    const cluster& machines = fast_.view().cluster();
    throw violation{allot::detail::join(
        {"it decided: ", describe(machines, made), whose, describe(machines, other), advice})};
  }

  Scheduler fast_;
  Scheduler restored_;
  Scheduler naive_;
};

}  // namespace allot::testing::detail
