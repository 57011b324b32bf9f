#include <fmt/core.h>

#include <algorithm>
#include <allot/detail/text.hpp>

#include "study/replay/study.hpp"
#include "text/input_error.hpp"
#include "text/text.hpp"

namespace allot::runtime {
namespace {

constexpr std::size_t most_variants = 256;

input_error wrong_flag(std::string_view flag, std::string_view cause) {
  return input_error{fmt::format("--set {}: {}", in_quotes(flag), cause)};
}

/// One setting for each value that differs from those before it.
std::vector<setting> settings_in(std::string_view flag) {
  std::string_view values = flag;
  const std::string key{trimmed(detail::take_until(values, '='))};
  if (key.empty() || values.empty()) {
    throw wrong_flag(flag, "write a key and its values, as in time_slice.grace=1m,5m");
  }
  if (key == "policy") throw wrong_flag(flag, "use --policies");
  if (key == "workload.jobs") throw wrong_flag(flag, "a comparison has one job list; use --jobs");
  std::vector<setting> found;
  while (!values.empty() && found.size() <= most_variants) {
    const std::string_view value = trimmed(detail::take_until(values, ','));
    if (value.empty()) throw wrong_flag(flag, "a value is empty");
    if (std::ranges::count(found, value, &setting::value) == 0)
      found.push_back({key, std::string{value}});
  }
  return found;
}

}  // namespace

std::vector<setting> sweep::settings_of(std::size_t variant) const {
  std::vector<setting> all = fixed;
  all.insert(all.end(), variants[variant].begin(), variants[variant].end());
  return all;
}

sweep parse_sweep(const std::vector<std::string>& flags) {
  sweep made;
  for (const std::string& flag : flags) {
    const std::vector<setting> choices = settings_in(flag);
    if (std::ranges::count(made.settings_of(0), choices[0].key, &setting::key) > 0) {
      throw wrong_flag(flag, "the key is set twice; give all its values at once, with commas");
    }
    if (choices.size() == 1) {
      made.fixed.push_back(choices[0]);
      continue;
    }
    if (made.variants.size() * choices.size() > most_variants) {
      throw wrong_flag(flag, fmt::format("a sweep has at most {} combinations", most_variants));
    }
    std::vector<std::vector<setting>> combined;
    for (const std::vector<setting>& variant : made.variants) {
      for (const setting& choice : choices) combined.emplace_back(variant).push_back(choice);
    }
    made.variants = std::move(combined);
  }
  return made;
}

}  // namespace allot::runtime
