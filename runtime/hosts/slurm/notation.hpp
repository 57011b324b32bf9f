#pragma once

#include <allot/core/time.hpp>
#include <cstdint>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "formats/tres.hpp"

/// How Slurm writes lists, times and resources.
namespace allot::runtime::slurm {

/// Slurm printed something that allot cannot read, or did not answer.
class bad_answer : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The parts between separators. Empty text has none.
[[nodiscard]] std::vector<std::string_view> split(std::string_view text,
                                                  std::string_view separator);
[[nodiscard]] std::string joined(std::span<const std::string> words,
                                 std::string_view separator = ",");

/// In a list with commas.
[[nodiscard]] bool is_listed(std::string_view list, std::string_view name);

/// The number that `text` begins with, or 0 for `N/A` and the like.
[[nodiscard]] std::int64_t leading_number(std::string_view text);

/// `0-3,8` or `1-9:2`. Throws `bad_answer`.
[[nodiscard]] std::vector<std::uint32_t> expand_numbers(std::string_view list);

/// `gpu[01-02,07],login`. Throws `bad_answer`.
[[nodiscard]] std::vector<std::string> expand_hosts(std::string_view list);

/// `500M` or `62.50G`.
[[nodiscard]] std::int64_t megabytes(std::string_view size);

/// A count of one of Slurm's resources, or megabytes of `mem`.
[[nodiscard]] inline std::int64_t amount_of(std::string_view resource, std::string_view text) {
  return resource == "mem" ? megabytes(text) : leading_number(text);
}

/// `[days-][hours:]minutes:seconds`. Empty for `UNLIMITED` and the like.
[[nodiscard]] std::optional<duration> time_span(std::string_view text);

/// The value of `key` among `key=value` pairs, or nothing.
[[nodiscard]] std::string_view value_of(std::string_view pairs, std::string_view key,
                                        std::string_view separator = " ");

/// As `read_tres`, but one job's absurd count must not stop a listing: it is taken as a million.
[[nodiscard]] gpu_resources gpus_in(std::string_view resources);

/// Whether a node with these features can be one of a job's, given its `--constraint`.
[[nodiscard]] bool meets_constraint(std::string_view constraint,
                                    const std::vector<std::string>& features);

/// For a constraint such as `a&[b|c]`, which all nodes must meet in the same way: `a&(b)` and
/// `a&(c)`. Empty for any other.
[[nodiscard]] std::vector<std::string> alternatives_of(std::string_view constraint);

/// Whether it asks for so many nodes of each of several kinds, as `[a*1&b*2]` does.
[[nodiscard]] bool counts_kinds(std::string_view constraint);

}  // namespace allot::runtime::slurm
