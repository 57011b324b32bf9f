#pragma once

#include <allot/core/cluster.hpp>
#include <allot/detail/random.hpp>
#include <allot/parts/account_tree.hpp>
#include <allot/policy/detail/demand_watch.hpp>
#include <allot/policy/service.hpp>
#include <cmath>

namespace allot::detail {

/// The replicas that `min_gpus` calls for.
[[nodiscard]] inline int fewest_replicas(const service& options) {
  return (options.min_gpus + options.gpus_per_replica - 1) / options.gpus_per_replica;
}

[[nodiscard]] inline duration scale_down_delay(const service& options) {
  return options.scale_down_delay.value_or(std::min(options.warmup, max_time / 5) * 5);
}

void check_service(const service& options);

/// Adds to a hash the options that say how many replicas a service needs.
[[nodiscard]] std::uint64_t hash_of(const service& options, std::uint64_t hash);

/// How many replicas a service needs, now and later, by its forecast.
class service_needs {
 public:
  service_needs(const service& options, const demand_watch& seen, instant now)
      : options_{options}, seen_{seen}, now_{now} {}

  /// Replicas that it always holds.
  [[nodiscard]] int least() const;

  /// Replicas that should be serving at `time`.
  [[nodiscard]] int serving(instant time) const;

  /// Replicas that it may need at `time`, whose GPUs must not be promised away.
  [[nodiscard]] int possible(instant time) const;

  /// The next time after `time` at which either may change.
  [[nodiscard]] instant next_change(instant time) const;

  /// The next time after `time`, and by `until`, at which it may need more than `have` replicas; or
  /// a later one.
  [[nodiscard]] instant next_rise(instant time, instant until, int have) const;

  /// The most replicas that may hold GPUs, warming or serving, from `from` until before `until`.
  [[nodiscard]] int most_between(instant from, instant until) const {
    int most = 0;
    for (instant time = from; time < until + options_.warmup; time = next_change(time)) {
      most = std::max(most, possible(time));
    }
    return most;
  }

 private:
  [[nodiscard]] int replicas_for(int gpus) const;

  [[nodiscard]] int padded(int gpus) const {
    const double wanted = std::ceil(gpus * (1 + options_.headroom) - 1e-9);
    return replicas_for(static_cast<int>(std::min<double>(wanted, max_cluster_gpus)));
  }

  const service& options_;
  const demand_watch& seen_;
  instant now_;
};

#ifdef ALLOT_DEFINITIONS
ALLOT_RARE void check_service(const service& options) {
  const auto require = [&](bool holds, const char* key, std::string_view message) {
    if (holds) return;
    reject(join({"services.", options.name, ".", key}),
           {"the service \"", options.name, "\" ", message});
  };
  const int replica = options.gpus_per_replica;
  const int most = options.max_gpus.value_or(max_cluster_gpus);
  require(!options.name.empty(), "name", "needs a name");
  require(replica >= 1 && replica <= max_cluster_gpus, "gpus_per_replica",
          "needs a gpus_per_replica from 1 to the size of the cluster");
  require(options.min_gpus >= 0 && options.min_gpus <= max_cluster_gpus, "min_gpus",
          "needs a min_gpus from 0 to the size of the cluster");
  require(options.min_gpus <= most, "min_gpus", "has min_gpus above max_gpus; swap or change them");
  require(most >= replica && fewest_replicas(options) <= most / replica, "max_gpus",
          "has no whole number of replicas between min_gpus and max_gpus");
  require(in_range(options.warmup), "warmup", "cannot have a negative warmup");
  require(in_range(scale_down_delay(options)), "scale_down_delay",
          "cannot have a negative scale_down_delay");
  require(options.headroom >= 0 && options.headroom <= 100, "headroom",
          "needs a headroom from 0 to 100, where 0.1 is a tenth of demand");
  require(options.max_swaps.value_or(0) >= 0, "max_swaps", "cannot have a negative max_swaps");
  require(options.priority > 0 && std::isfinite(options.priority), "priority",
          "needs a positive priority");
  require(options.account.empty() || account_tree::check(options.account).ok(), "account",
          "has an account with an empty part or over 16 levels");
  require(in_range(options.curve.repeat), "repeat", "cannot have a negative repeat");
  instant last{};
  for (const demand_point& point : options.curve.points) {
    require(point.at >= last && in_range(point.at) && point.gpus >= 0, "curve",
            "needs a curve in order of time, with no negative level");
    if (options.curve.repeat > duration::zero() && point.at >= options.curve.repeat) {
      require(false, "repeat",
              join({"has demand at ", to_string(point.at), ", which is not before its repeat of ",
                    to_string(options.curve.repeat)}));
    }
    last = point.at;
  }
}

ALLOT_RARE std::uint64_t hash_of(const service& options, std::uint64_t hash) {
  const auto add = [&](auto... fields) {
    ((hash = random{hash + static_cast<std::uint64_t>(fields)}.next()), ...);
  };
  add(options.min_gpus, options.max_gpus.value_or(-1), options.gpus_per_replica,
      options.warmup.count(), options.forecast, std::bit_cast<std::uint64_t>(options.headroom),
      std::bit_cast<std::uint64_t>(options.priority), scale_down_delay(options).count(),
      options.awaits_ready, options.curve.repeat.count());
  for (const demand_point& point : options.curve.points) add(point.at.count(), point.gpus);
  return hash;
}

ALLOT_COMMON int service_needs::least() const {
  if (options_.forecast != forecast::peak) return replicas_for(0);
  const int known =
      options_.curve.points.empty() ? options_.max_gpus.value_or(0) : options_.curve.peak();
  return replicas_for(std::max(known, seen_.highest()));
}

ALLOT_COMMON int service_needs::serving(instant time) const {
  if (options_.forecast == forecast::peak) return least();
  if (options_.forecast == forecast::exact) {
    const bool same_stretch = time < options_.curve.next_change(now_);
    return replicas_for(std::max(options_.curve.at(time), same_stretch ? seen_.level() : 0));
  }
  // Only the pattern's rises are followed, so a quiet day does not hold a busy day's GPUs.
  const auto before = seen_.usual(std::max(now_ - demand_history::bin, instant{}));
  const auto then = seen_.usual(time);
  return padded(seen_.level() + (before && then ? std::max(0, *then - *before) : 0));
}

ALLOT_COMMON int service_needs::possible(instant time) const {
  if (options_.forecast != forecast::history) return serving(time);
  const bool soon = time < now_ + options_.warmup + demand_history::bin;
  return std::max(padded(seen_.likely_peak(time)), soon ? serving(time) : 0);
}

ALLOT_COMMON instant service_needs::next_change(instant time) const {
  if (options_.forecast == forecast::exact) return options_.curve.next_change(time);
  if (options_.forecast == forecast::peak) return never;
  return time - time % demand_history::bin + demand_history::bin;
}

ALLOT_COMMON instant service_needs::next_rise(instant time, instant until, int have) const {
  const instant next = next_change(time);
  if (options_.forecast != forecast::history || next < now_ + options_.warmup + demand_history::bin)
    return next;
  if (have >= replicas_for(max_cluster_gpus)) return never;
  const double served = std::floor(have * options_.gpus_per_replica / (1 + options_.headroom));
  const auto gpus = static_cast<int>(served);
  return padded(gpus) > have ? next : seen_.may_pass(gpus, next, until);
}

ALLOT_COMMON int service_needs::replicas_for(int gpus) const {
  const int replica = options_.gpus_per_replica;
  const int wanted = std::clamp(gpus, options_.min_gpus, max_cluster_gpus);
  return std::min((wanted + replica - 1) / replica,
                  options_.max_gpus.value_or(max_cluster_gpus) / replica);
}
#endif

}  // namespace allot::detail
