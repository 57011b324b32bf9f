#pragma once

#include "os/command.hpp"
#include "protocol/message.hpp"

namespace allot::runtime {

/// The command line of `submit` and `run`.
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
  std::optional<std::string> array{};
  std::vector<std::string> fields{};
  std::vector<std::string> command{};

  /// All but `--array`, which only `submit` has.
  [[nodiscard]] std::vector<option> options();

  /// The job, in this process's folder and environment. Throws `input_error`.
  [[nodiscard]] message request() const;
};

inline constexpr std::size_t max_listed_numbers = 10'000;

/// Spells out lists such as `3,5-9` and `0-100:10`, in order. Throws `input_error`.
[[nodiscard]] std::vector<std::int64_t> listed_numbers(const std::vector<std::string>& lists,
                                                       const std::string& what);

}  // namespace allot::runtime
