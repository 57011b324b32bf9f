#pragma once

#include <algorithm>
#include <allot/core/block.hpp>
#include <allot/core/cluster.hpp>
#include <allot/core/explanation.hpp>
#include <allot/core/footprint.hpp>
#include <allot/core/job.hpp>
#include <allot/parts/timeline.hpp>
#include <array>
#include <cmath>
#include <optional>

namespace allot {

/// Positions in the engine's tables. They are reused, so keep one only while its owner lives.
enum class job_handle : std::uint32_t { none = UINT32_MAX };
enum class run_handle : std::uint32_t { none = UINT32_MAX };

/// What orderings return. Fields compare in turn, lowest first; those left out are 0.
using sort_key = std::array<double, 4>;

/// How a job's funded runs are shielded.
struct protection {
  /// From funding until the first moment of notice; `forever` if it is never interrupted.
  duration minimum{};
  /// From notice until release.
  duration grace{};

  friend bool operator==(const protection&, const protection&) = default;
};

/// What a job's time limit does for it.
enum class limit_effect : std::uint8_t {
  none,      ///< it gave none, or is resumable or unfunded
  protects,  ///< the limit is its minimum runtime, so it runs to its end
  too_long,  ///< the limit is above `longest`
  refused,   ///< a cap, or another rule of admission, has no room for so long a promise
};

/// A job's time limit, and the terms on which it protects.
struct limit_terms {
  /// 0 if it gave none.
  duration length{};
  /// The longest limit that protects a job of its account.
  duration longest{};
  /// Protected time beyond `plain` is charged `cost` times over.
  duration plain = longest_min_runtime;
  double cost = 1;
  limit_effect effect = limit_effect::none;

  [[nodiscard]] bool protects() const { return effect == limit_effect::protects; }

  /// What is charged on top of the time itself, for being protected that long.
  [[nodiscard]] duration surcharge(duration protected_for) const {
    if (cost == 1 || !protects() || protected_for <= plain) return {};
    return duration{std::llrint(static_cast<double>((protected_for - plain).count()) * (cost - 1))};
  }
};

/// A job being submitted, as terms and admission policies see it.
struct application {
  std::string account{};
  std::string_view user{};
  footprint size{};
  double priority = 1;
  bool resumable = true;
  std::optional<duration> estimate{};
  duration min_runtime{};
  /// Whether the job gave its `min_runtime` itself.
  bool states_min_runtime = false;
  /// Its `longest` and `effect` are set once the terms are complete, from `max_time_limit`.
  limit_terms limit{};
  std::optional<duration> max_time_limit{};
  /// The CPUs and memory that go with each of its GPUs.
  resources per_gpu{};
};

/// A job that was admitted and has not ended, or a service.
struct job_record {
  job_id id = 0;
  job_handle handle = job_handle::none;
  account_id account{};
  user_id user{};
  footprint size{};
  double priority = 1;
  duration min_runtime{};
  allot::protection protection{};
  /// The estimate of its work, or else its minimum runtime; and the time that it has run.
  duration expected{};
  duration worked{};
  /// When it began to wait. An interrupted job keeps this, unless it yielded its turn.
  instant since{};
  /// Its place in the order of submission.
  std::uint64_t sequence = 0;
  std::uint32_t attempts = 0;
  run_handle run = run_handle::none;
  claim_handle claim = claim_handle::none;
  bool resumable = true;
  bool has_estimate = false;
  /// Moved ahead by a policy, until it is next funded.
  bool promoted = false;
  bool cancelled = false;
  interruption interrupted{};
  limit_terms limit{};
  /// The part of `protection.minimum` that interruptions have earned it. A drain overrides this.
  duration extension{};
  /// It has run for longer than its minimum runtime, or answers for a job of its user that has.
  bool outlived = false;
  /// How often a late host has broken a claim of its.
  std::uint8_t let_down = 0;
  /// The host keeps it from starting.
  bool held = false;
  /// The CPUs and memory that go with each of its GPUs.
  resources per_gpu{};
  /// When its hold began. It does not age under one.
  instant held_at{};

  [[nodiscard]] bool is_service() const { return id >= first_service_id; }
  [[nodiscard]] bool is_funded() const { return min_runtime > duration::zero(); }
  [[nodiscard]] bool is_short() const {
    return is_funded() && min_runtime <= short_runtime && !outlived;
  }
  [[nodiscard]] bool is_running() const { return run != run_handle::none; }
  [[nodiscard]] bool has_claim() const { return claim != claim_handle::none; }

  /// Whether notice would destroy funded work.
  [[nodiscard]] bool is_fragile() const { return !resumable && is_funded() && !is_service(); }

  /// Whether a run's protection can end before its work does, which notice would then destroy.
  [[nodiscard]] bool can_be_killed() const {
    return is_fragile() && !limit.protects() && protection.minimum != forever;
  }

  /// How long a run is protected. A job that borrows its GPUs is not.
  [[nodiscard]] duration shield(bool funded = true) const {
    return funded || !is_funded() ? protection.minimum : duration::zero();
  }

  /// How long after a start its GPUs can be clear again: by protection and grace, or by estimate
  /// if it is never interrupted.
  [[nodiscard]] duration span(bool funded = true) const {
    if (is_service()) return forever;
    const duration shielded = shield(funded);
    return std::max(shielded == forever ? expected : shielded + protection.grace, duration{1});
  }

  /// How far off a booking must be for the job to start on its nodes. A booking ends whatever is
  /// still there, so a job that this would kill is taken to need its whole limit, or with none a
  /// week.
  [[nodiscard]] duration caution() const {
    if (!can_be_killed()) return {};
    return (limit.length > duration::zero() ? limit.length : longest_time_limit) + protection.grace;
  }

  /// The time that a funded run is promised.
  [[nodiscard]] duration promise() const {
    return is_funded() && protection.minimum != forever ? protection.minimum : duration::zero();
  }

  /// The time that a promise is charged as, with `time_limit_cost`.
  [[nodiscard]] duration charge() const { return promise() + limit.surcharge(promise()); }
};

enum class run_state : std::uint8_t {
  safe,     ///< protected
  exposed,  ///< past its protection, or never had any
  leaving,  ///< has notice, and is within its grace or little past it
  late,     ///< still holds its GPUs well after its grace, so nobody counts on them
};

namespace detail {
/// The longest promise that a ledger can count.
[[nodiscard]] inline duration longest_promise(const cluster& machines) {
  return duration{(std::int64_t{1} << 60) / machines.capacity()};
}

/// How long past a grace the GPUs are still waited for. Each time that this was too little for a
/// job it grows, so that no host is slow enough to starve one.
[[nodiscard]] constexpr duration leeway(unsigned let_down = 0) {
  return std::chrono::minutes{1 << 2 * std::min(let_down, 6U)};
}
}  // namespace detail

/// A job or a replica on its GPUs.
struct run_record {
  run_handle handle = run_handle::none;
  job_handle job = job_handle::none;
  account_id account{};
  run_state state = run_state::safe;
  /// The host reported that it leaves its GPUs idle.
  bool idle = false;
  int width = 0;
  run_id id{};
  /// Its place in the order of starts, from 1.
  std::uint64_t sequence = 0;
  /// What it costs, in thousandths of a GPU.
  std::int64_t rate = 0;
  instant started{};
  instant funded_at = never;
  instant safe_until{};
  duration grace{};
  /// The end of its grace, once it has notice.
  instant deadline = never;
  block gpus{};
  /// How long after its deadline it counts as late.
  duration leeway = detail::leeway();
  resources per_gpu{};

  [[nodiscard]] bool is_funded() const { return funded_at != never; }
  [[nodiscard]] bool is_replica() const { return id.job >= first_service_id; }
};

enum class claim_kind : std::uint8_t {
  reservation,  ///< held for a job that still queues
  hand_over,    ///< being released for a job, which starts there once all are free
  forecast,     ///< may be needed for a replica; until then, unprotected runs may use them
  replica,      ///< being cleared for a replica
};

/// A block for a job, and the runs that stand in its way.
struct room {
  block gpus{};
  /// The runs on `to_clear()` that have no notice yet. If all are exposed, none is needless.
  std::vector<run_handle> victims{};
  /// When the last run there can be gone.
  instant clear_at{};
  /// If runs beside `gpus` must leave to free CPUs or memory: `gpus` and theirs. Otherwise empty.
  block widened{};

  [[nodiscard]] const block& to_clear() const { return widened.empty() ? gpus : widened; }
};

/// GPUs that must be clear for their owner from some time on.
struct claim_record {
  claim_handle handle = claim_handle::none;
  job_handle job = job_handle::none;
  claim_kind kind = claim_kind::reservation;
  /// Whether the owner's run will be funded.
  bool funded = true;
  /// A run on its GPUs was released or lost its protection since the claim was last made or moved.
  bool touched = false;
  instant from{};
  instant until{};
  /// When the owner was told it would start by. Moving the claim never makes this later.
  instant promised_by{};
  block gpus{};
  /// As in a `room`. The claim holds all of `to_clear()`, and its owner starts on `gpus`.
  block widened{};

  [[nodiscard]] const block& to_clear() const { return widened.empty() ? gpus : widened; }
};

/// A booking that has not ended.
struct booking_record {
  booking_id id = 0;
  /// Empty for maintenance.
  std::optional<account_id> account{};
  instant from{};
  instant until{};
  /// Whether its time has come. From then on, its account is charged.
  bool begun = false;
  block gpus{};
  /// Later than `from` if the scheduler heard of it only then.
  instant charged_from{};
};

}  // namespace allot
