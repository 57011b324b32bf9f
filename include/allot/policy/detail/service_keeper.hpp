#pragma once

#include <allot/policy/detail/replica_picker.hpp>
#include <allot/policy/detail/service_needs.hpp>
#include <allot/policy/detail/swap_log.hpp>
#include <tuple>

namespace allot::detail {

/// What is known of one service.
struct service_state {
  job_handle record = job_handle::none;
  demand_history seen{};
  /// Those with no notice.
  buffer<run_handle> replicas{};
  /// A planner may move its replicas at will, so it needs no GPUs earmarked.
  bool fluid = false;
  /// Kept only if it has `max_swaps`.
  swap_log held{};

  void persist(auto& archive) { archive(seen, replicas, held); }
};

struct services_state {
  /// When a further replica must launch, and its service.
  struct launch {
    instant at{};
    std::size_t which = 0;
  };

  std::vector<service_state> services{};
  /// Positions in `services`, the highest priority first.
  buffer<std::size_t> by_priority{};
  /// The cluster less what services always hold.
  gpu_pool left_for_jobs{};
  /// The longest that any job so far has needed to be cleared, and its longest grace.
  duration longest_span{};
  duration longest_grace{};
  instant review_at{};
  /// A service lacks a replica, so every decision looks for one.
  bool wanting = false;
  replica_picker picker{};
  buffer<claim_handle> old_claims{};
  buffer<launch> foreseen{};

  /// Services that were added since keep their fresh state.
  void persist(auto& archive) {
    std::size_t count = services.size();
    archive(count, longest_span, longest_grace, review_at, wanting);
    archive.require(count <= services.size(), "it has a service that this scheduler lacks");
    for (service_state& next : std::span{services}.first(count)) archive(next);
    if (count < services.size()) review_at = {};
  }
};

/// Replicas of time 0 count as warm, as on a cluster that was already serving.
[[nodiscard]] inline instant warm_at(const service& options, instant launched) {
  return launched > instant::zero() ? launched + options.warmup : launched;
}

/// One review of all services: it retires and launches replicas, gives notice for those that are
/// due, and earmarks GPUs for each one that the forecast foresees.
template <class Cycle>
class service_keeper {
 public:
  service_keeper(Cycle& cycle, std::span<const service> options, services_state& state)
      : cycle_{cycle}, options_{options}, state_{state}, now_{cycle.now()} {}

  [[gnu::noinline]] void review() {
    state_.wanting = false;
    review_at_ = never;
    state_.picker.reset(cycle_.cluster());
    give_up_claims();
    for (const std::size_t which : state_.by_priority) {
      state_.services[which].seen.advance(now_);
      state_.services[which].held.each_recent(now_, [&](const block& gpus) {
        state_.picker.mark_recent(cycle_.cluster(), gpus, record(which).id);
      });
      shrink(which);
    }
    for (const bool only_minimum : {true, false}) {
      for (const std::size_t which : state_.by_priority) grow(which, only_minimum);
    }
    earmark();
    state_.review_at = review_at_;
  }

 private:
  [[nodiscard]] const job_record& record(std::size_t which) const {
    return cycle_[state_.services[which].record];
  }

  [[nodiscard]] service_needs needs(std::size_t which) const {
    return {options_[which], state_.services[which].seen, now_};
  }

  [[nodiscard]] int minimum(std::size_t which) const { return fewest_replicas(options_[which]); }

  [[nodiscard, gnu::noinline]] bool is_sound(const run_record& replica) const {
    return cycle_.is_healthy(replica.gpus);
  }

  /// Replicas on healthy GPUs that are warm by `time`.
  [[nodiscard, gnu::noinline]] int count(std::size_t which, instant time = never) const {
    const buffer<run_handle>& replicas = state_.services[which].replicas;
    return static_cast<int>(std::count_if(replicas.begin(), replicas.end(), [&](run_handle run) {
      return warm_at(options_[which], cycle_[run].started) <= time && is_sound(cycle_[run]);
    }));
  }

  /// The most replicas that must be serving from now until `ahead` from now.
  [[nodiscard]] int serving_within(std::size_t which, duration ahead) {
    const service_needs need = needs(which);
    int most = 0;
    instant time = now_;
    for (; time <= now_ + ahead; time = need.next_change(time)) {
      most = std::max(most, need.serving(time));
    }
    review_by(need.next_change(now_));
    if (time != never) review_by(time - ahead);
    return most;
  }

  /// How far ahead of a launch notice must be given.
  [[nodiscard]] duration notice() const { return state_.longest_grace; }

  void review_by(instant time) {
    if (time > now_) review_at_ = std::min(review_at_, time);
  }

  void give_up_claims() {
    state_.old_claims.clear();
    for (const claim_kind kind : {claim_kind::forecast, claim_kind::replica}) {
      for (const claim_handle claim : cycle_.claims(kind)) state_.old_claims.push_back(claim);
    }
    for (const claim_handle claim : state_.old_claims) {
      state_.picker.mark_earmarked(cycle_.cluster(), cycle_[claim]);
      cycle_.drop(claim);
    }
  }

  /// Whether the swap cap lets the service gain `more` and lose the replica `less`.
  [[nodiscard]] bool may_change(std::size_t which, const block& more, run_handle less) {
    const service_state& own = state_.services[which];
    if (!options_[which].max_swaps) return true;
    swap_log changed = own.held;
    if (less != run_handle::none) changed.lose(cycle_[less].gpus, now_);
    changed.gain(more, warm_at(options_[which], now_));
    // After a failure the cap may be broken already; then a change must not make that worse.
    if (changed.swaps(now_) <= std::max(own.held.swaps(now_), *options_[which].max_swaps))
      return true;
    review_by(own.held.eases_at(now_));
    return false;
  }

  /// Retires what demand no longer needs: replicas on drained GPUs first, as soon as others are
  /// warm; then cold ones; then the lowest, so that the service drifts to the cluster's end.
  void shrink(std::size_t which) {
    const duration warmup = options_[which].warmup;
    const int keep = serving_within(which, warmup + notice());
    const int missing_warm = std::max(0, needs(which).serving(now_) - count(which, now_));
    const buffer<run_handle>& replicas = state_.services[which].replicas;
    const auto rank = [&](run_handle handle) {
      const run_record& run = cycle_[handle];
      return std::tuple{is_sound(run), std::min(now_ - run.started, warmup), run.gpus.begin()->node,
                        run.gpus.begin()->gpus};
    };
    const auto retire_first = [&](bool sound) {
      run_handle first = run_handle::none;
      for (const run_handle run : replicas) {
        const bool better = first == run_handle::none || rank(run) < rank(first);
        if (is_sound(cycle_[run]) == sound && better && may_change(which, {}, run)) first = run;
      }
      const cause why = sound ? cause::service : cause::drain;
      return first != run_handle::none &&
             cycle_.enact([&](auto& change) { return change.retire(cycle_[first], why); });
    };
    while (std::ssize(replicas) - count(which) > missing_warm && retire_first(false)) {
    }
    while (count(which) > keep && retire_first(true)) {
    }
  }

  /// A replica may be taken by a service of higher priority, or for another's minimum.
  void survey(std::size_t which, bool for_minimum) {
    state_.picker.survey(cycle_, [&](const run_record& run) {
      if (!run.is_replica()) return false;
      const std::size_t other = service_number(run.id.job);
      return other != which && count(other) > minimum(other) &&
             (for_minimum || options_[other].priority < options_[which].priority) &&
             may_change(other, {}, run.handle);
    });
  }

  [[nodiscard, gnu::noinline]] int claimed(std::size_t which) const {
    const auto claims = cycle_.claims(claim_kind::replica);
    return static_cast<int>(std::count_if(claims.begin(), claims.end(), [&](claim_handle claim) {
      return cycle_[claim].job == state_.services[which].record;
    }));
  }

  /// Launches the replicas that are needed now, and clears GPUs for those needed within the grace.
  void grow(std::size_t which, bool only_minimum) {
    const duration warmup = options_[which].warmup;
    const int launch = only_minimum ? minimum(which) : serving_within(which, warmup);
    const int due = only_minimum ? launch : serving_within(which, warmup + notice());
    bool changed = true;
    for (int have = count(which) + claimed(which); have < due; ++have) {
      if (changed) survey(which, only_minimum);
      const auto* found = state_.picker.pick(cycle_, {&record(which), now_, true}, now_ + notice());
      if (found == nullptr || !may_change(which, found->gpus, run_handle::none)) break;
      changed = !cycle_.is_free(found->gpus);
      take(which, *found,
           have < launch && has_room(which) && may_change(which, found->gpus, run_handle::none));
    }
    state_.wanting |= count(which) < launch;
    if (!only_minimum && std::ssize(state_.services[which].replicas) > count(which)) {
      if (warmup == duration::zero()) shrink(which);
      for (const run_handle run : state_.services[which].replicas)
        review_by(cycle_[run].started + warmup);
    }
  }

  /// At `max_gpus`, a replica on drained GPUs must go before its successor can come.
  bool has_room(std::size_t which) {
    const buffer<run_handle>& replicas = state_.services[which].replicas;
    const service& options = options_[which];
    if (std::ssize(replicas) <
        options.max_gpus.value_or(max_cluster_gpus) / options.gpus_per_replica) {
      return true;
    }
    const auto* const drained =
        std::find_if(replicas.begin(), replicas.end(),
                     [this](run_handle run) { return !is_sound(cycle_[run]); });
    return drained != replicas.end() && may_change(which, {}, *drained) &&
           cycle_.enact(
               [&](auto& change) { return change.retire(cycle_[*drained], cause::drain); });
  }

  void take(std::size_t which, const replica_picker::choice& found, bool launch) {
    const job_record& service = record(which);
    const bool in_grace = found.ready <= now_ + notice();
    cycle_.enact([&](auto& change) {
      const auto any = [](const claim_record& /*claim*/) { return true; };
      for (claim_handle claim{};
           (claim = cycle_.find_claim(found.gpus, any)) != claim_handle::none;) {
        change.drop(claim, true);
      }
      if (launch && cycle_.is_free(found.gpus)) return change.start(service, found.gpus) != nullptr;
      bool cleared = true;
      cycle_.each_holder(found.gpus, [&](const run_record& run) {
        if (!in_grace || run.state == run_state::leaving) return;
        if (run.is_replica()) cleared &= change.retire(run);
        if (run.state == run_state::exposed)
          cleared &= change.preempt(run, cause::service, &service);
      });
      return cleared && change.reserve(service, found.gpus, now_) != claim_handle::none;
    });
  }

  /// Claims GPUs for each further replica that a forecast calls for. The soonest choose first,
  /// whatever their service, since they have the fewest to choose from.
  void earmark() {
    state_.foreseen.clear();
    for (const std::size_t which : state_.by_priority) foresee(which);
    if (state_.foreseen.empty()) return;
    sort(state_.foreseen, [](const auto& left, const auto& right) {
      return left.at != right.at ? left.at < right.at : left.which < right.which;
    });
    state_.picker.survey(cycle_, [](const run_record& /*run*/) { return false; });
    for (const auto& next : state_.foreseen) {
      const job_record& service = record(next.which);
      const auto* found = state_.picker.pick(cycle_, {&service, next.at, false}, now_ + notice());
      if (found == nullptr) continue;
      cycle_.enact([&](auto& change) {
        const instant from = std::max(next.at, found->ready);
        return change.reserve(service, found->gpus, from, false) != claim_handle::none;
      });
    }
  }

  void foresee(std::size_t which) {
    const service& options = options_[which];
    if (state_.services[which].fluid) return;
    // A reservation can begin one span from now and last another. Past a week, patterns repeat.
    const duration margin = std::chrono::hours{1};
    const duration ahead = std::min<duration>(2 * state_.longest_span, std::chrono::hours{8 * 24});
    const service_needs need = needs(which);
    int have = count(which) + claimed(which);
    const int most = cycle_.healthy_gpus() / options.gpus_per_replica;
    const int recent = recently_held(which);
    instant time = now_;
    for (; time <= now_ + ahead + margin + options.warmup; time = need.next_change(time)) {
      for (const int wanted = std::min(std::max(need.possible(time), recent), most); have < wanted;
           ++have) {
        state_.foreseen.push_back({std::max(now_, time - options.warmup), which});
      }
    }
    if (time != never) review_by(std::max(now_ + margin, time - ahead - options.warmup));
  }

  /// With a learnt forecast demand may come back at any time, and beyond the swap cap only the
  /// same GPUs would do.
  [[nodiscard]] int recently_held(std::size_t which) const {
    const service& options = options_[which];
    if (!options.max_swaps || options.forecast != forecast::history) return 0;
    int most = 0;
    state_.services[which].held.each_recent(
        now_, [&](const block& gpus) { most = std::max(most, gpus.count()); });
    return (most - *options.max_swaps) / options.gpus_per_replica;
  }

  Cycle& cycle_;
  std::span<const service> options_;
  services_state& state_;
  instant now_;
  instant review_at_ = never;
};

}  // namespace allot::detail
