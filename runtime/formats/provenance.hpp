#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "formats/values.hpp"

namespace allot::runtime {

class toml_section;
struct scenario;

/// What `allot import` inferred, as a scenario's `[imported]` records it. It keeps the inferred
/// values too, so that those which the user has corrected are not called guesses.
struct provenance {
  /// When time 0 was.
  std::optional<timestamp> start{};
  int gpus = 0;
  std::vector<std::string> gpus_reasons{};
  /// The `weights_checksum` of shares that were inferred from use, and else empty.
  std::string shares_from_use{};
  /// Those that count as one, if there are several.
  std::vector<std::string> clusters{};
  std::vector<std::string> partitions{};
  std::vector<std::string> gpu_types{};
};

using account_weights = std::map<std::string, double, std::less<>>;

[[nodiscard]] std::string weights_checksum(const account_weights& weights);

/// Throws `input_error`.
[[nodiscard]] provenance read_provenance(toml_section section);

/// What an imported scenario infers or assumes, a sentence or two for each. None for any other.
[[nodiscard]] std::vector<std::string> assumptions_of(const scenario& given);

}  // namespace allot::runtime
