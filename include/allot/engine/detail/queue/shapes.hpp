#pragma once

#include <allot/engine/records.hpp>
#include <bit>

namespace allot::detail {

/// Why a job is in the queue.
enum class need : std::uint8_t {
  none,
  start,           ///< it waits
  reserved_start,  ///< it waits, and may also use the GPUs of its reservation
  funding,         ///< it runs on borrowed GPUs, and keeps its turn
};

/// Jobs of one kind are searched for alike, but for how long they need GPUs, CPUs and memory.
struct job_kind {
  footprint size{};
  duration grace{};
  bool is_funded = true;
  bool is_protected = true;
  bool resumable = true;
  bool can_be_killed = false;
  bool is_short = false;

  friend bool operator==(const job_kind&, const job_kind&) = default;
};

struct job_terms {
  duration span{};
  duration min_runtime{};
  resources per_gpu{};

  friend bool operator==(const job_terms&, const job_terms&) = default;
};

/// Jobs of one shape fit the same GPUs, so one failure to place speaks for them all.
struct shape : job_terms {
  job_kind kind{};
  /// Either can put a job first that may displace less than the next, so they split lanes.
  bool sent_back = false;
  bool promoted = false;
  need needs = need::start;
  /// A reservation gives its job GPUs that no other has, and so a lane of its own.
  job_handle only = job_handle::none;

  friend bool operator==(const shape&, const shape&) = default;
};

/// The GPU-hours that a gate would still let the jobs below an account be promised.
struct allowance {
  account_id account{};
  double gpu_hours = 0;
  /// It grows no sooner, unless by an event.
  instant until{};
};

[[nodiscard]] inline std::uint32_t hash_of(const shape& form) {
  const int flags = (form.kind.resumable ? 1 : 0) + (form.kind.is_short ? 2 : 0) +
                    (form.sent_back ? 4 : 0) + (form.promoted ? 8 : 0) +
                    16 * static_cast<int>(form.needs);
  auto hash = std::bit_cast<std::uint64_t>(form.kind.size.models);
  for (const std::int64_t field :
       {std::int64_t{flags}, std::int64_t{form.kind.size.gpus}, std::int64_t{form.kind.size.nodes},
        form.span.count(), form.min_runtime.count(), form.per_gpu.cpus, form.per_gpu.memory})
    hash = (std::rotl(hash, 29) ^ static_cast<std::uint64_t>(field)) * 0x9e3779b97f4a7c15U;
  return static_cast<std::uint32_t>(hash >> 32U);
}

/// Spans fall in bands, each twice as long as the last: from under 15 minutes to over 64 hours.
inline constexpr std::size_t span_bands = 10;

[[nodiscard]] inline std::size_t band_of(duration span) {
  const auto steps = static_cast<std::uint64_t>(span / short_runtime);
  return std::min<std::size_t>(std::bit_width(steps), span_bands - 1);
}

[[nodiscard]] inline duration least_span(std::size_t band) {
  return band == 0 ? duration{1} : short_runtime * (1 << (band - 1));
}

}  // namespace allot::detail
