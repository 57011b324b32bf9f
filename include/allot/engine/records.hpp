#pragma once

#include <algorithm>
#include <allot/core/block.hpp>
#include <allot/core/explanation.hpp>
#include <allot/core/footprint.hpp>
#include <allot/core/job.hpp>
#include <allot/parts/timeline.hpp>
#include <array>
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
  /// When it began to wait. An interrupted job keeps this, unless it was rotated out.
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

  [[nodiscard]] bool is_service() const { return id >= first_service_id; }
  [[nodiscard]] bool is_funded() const { return min_runtime > duration::zero(); }
  [[nodiscard]] bool is_short() const { return is_funded() && min_runtime <= short_runtime; }
  [[nodiscard]] bool is_running() const { return run != run_handle::none; }
  [[nodiscard]] bool has_claim() const { return claim != claim_handle::none; }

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

  /// The time that a funded run is promised.
  [[nodiscard]] duration promise() const {
    return is_funded() && protection.minimum != forever ? protection.minimum : duration::zero();
  }
};

enum class run_state : std::uint8_t {
  safe,     ///< protected
  exposed,  ///< past its protection, or never had any
  leaving,  ///< has notice, and is within its grace
  late,     ///< still holds its GPUs after its grace
};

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

  [[nodiscard]] bool is_funded() const { return funded_at != never; }
  [[nodiscard]] bool is_replica() const { return id.job >= first_service_id; }
};

enum class claim_kind : std::uint8_t {
  reservation,  ///< held for a job that still queues
  hand_over,    ///< being released for a job, which starts there once all are free
  forecast,     ///< may be needed for a replica; until then, unprotected runs may use them
  replica,      ///< being cleared for a replica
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
};

}  // namespace allot
