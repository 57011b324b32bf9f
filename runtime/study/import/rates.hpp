#pragma once

#include <allot/core/time.hpp>
#include <array>
#include <string>
#include <vector>

#include "study/import/column_map.hpp"

namespace allot::runtime {

inline constexpr std::array<column_role, 3> rate_roles{{
    {"time", column_role::holds::time, "time timestamp datetime date ts t",
     "time date hour minute"},
    {"service", column_role::holds::text,
     "service series name model modelname metric endpoint deployment app"},
    {"rate", column_role::holds::number,
     "rate requestrate requestspersecond requests reqs rps qps rpm value"},
}};

/// The name of a service that its file does not name.
inline constexpr std::string_view unnamed_service = "inference";

struct rate_sample {
  instant at{};
  double rate = 0;
};

/// Request rates over time. Each holds until the next.
struct rate_series {
  std::string name{};
  std::vector<rate_sample> samples{};
};

struct request_rates {
  std::string file{};
  std::vector<rate_series> series{};
  /// Whether the form of the file has every series sampled at every time, so that one that stops
  /// has ended. Otherwise a series may also record only its changes.
  bool sampled_together = false;
  /// The first sample's time, and the end of the last one's step.
  instant from{};
  instant until{};
  /// Whether they are written as dates of some local clock.
  bool has_local_dates = false;
  std::vector<std::string> notes{};

  /// Times since 1970 look like any others, but for their size.
  [[nodiscard]] std::optional<timestamp> calendar_start() const {
    if (from <= std::chrono::years{30}) return std::nullopt;
    return timestamp{from, !has_local_dates};
  }
};

/// Reads a CSV file or a Prometheus range query's JSON. Each series has samples, in order of time.
/// Throws `input_error`, which calls the text `file`.
[[nodiscard]] request_rates read_rates(std::string_view text, const std::string& file,
                                       std::span<const column_choice> choices, conventions style);

/// For each series, how often it was sampled; empty for one that records only changes. `usual` is
/// the median time between samples.
[[nodiscard]] std::vector<std::optional<duration>> sampling_steps(const request_rates& rates,
                                                                  duration usual);

/// The median time between samples; empty if no series has two.
[[nodiscard]] std::optional<duration> usual_step(std::span<const rate_series> all);

/// The two halves of `read_rates`. They leave the samples as they come, and the times unset.
[[nodiscard]] request_rates read_prometheus(std::string_view text, const std::string& file);
[[nodiscard]] request_rates read_rates_csv(std::string_view text, const std::string& file,
                                           std::span<const column_choice> choices,
                                           conventions style);

}  // namespace allot::runtime
