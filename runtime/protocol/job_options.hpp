#pragma once

#include "os/command.hpp"
#include "protocol/message.hpp"

namespace allot::runtime {

/// The command line of `submit`, `run` and `update`.
struct job_options {
  std::optional<int> gpus{};
  std::optional<std::string> account{};
  std::optional<std::string> min_runtime{};
  std::optional<std::string> priority{};
  bool resumable = false;
  std::optional<std::string> name{};
  std::optional<std::string> estimate{};
  std::optional<std::string> time_limit{};
  std::optional<std::string> signal{};
  std::vector<std::string> after{};
  std::vector<std::string> after_any{};
  std::optional<std::string> cpus{};
  std::optional<std::string> memory{};
  std::optional<std::string> on_event{};
  std::optional<std::string> output{};
  std::optional<std::string> array{};
  std::vector<std::string> fields{};
  std::vector<std::string> command{};

  /// Those that all three commands have, and those that only some do.
  [[nodiscard]] std::vector<option> options();
  [[nodiscard]] option output_option();
  [[nodiscard]] option array_option();
  [[nodiscard]] option command_option();

  /// What those options say, but for the command and the array. Throws `input_error`.
  [[nodiscard]] message terms() const;
  /// The job, with this process's folder, environment and limits. Throws `input_error`.
  [[nodiscard]] message request() const;
};

/// The names that `terms` can hold, with spaces between.
inline constexpr std::string_view term_names =
    "gpus account min_runtime priority resumable name estimate time_limit signal after after_any "
    "cpus memory on_event output field";

/// The flag that sets one of those, such as `--time-limit`.
[[nodiscard]] std::string flag_of(std::string_view term);

/// By this the daemon knows a request that is made again, and does not queue its jobs twice.
[[nodiscard]] std::string request_token();

inline constexpr std::size_t max_listed_numbers = 10'000;

/// Spells out lists such as `3,5-9` and `0-100:10`, in order. Throws `input_error`.
[[nodiscard]] std::vector<std::int64_t> listed_numbers(const std::vector<std::string>& lists,
                                                       const std::string& what);

}  // namespace allot::runtime
