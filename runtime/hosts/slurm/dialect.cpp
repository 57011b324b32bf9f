#include "hosts/slurm/dialect.hpp"

#include <fmt/core.h>

#include "hosts/slurm/notation.hpp"
#include "text/text.hpp"

namespace allot::runtime::slurm {
namespace {

std::string release_name(int release) {
  return fmt::format("{}.{:02}", release / 100, release % 100);
}

}  // namespace

std::string dialect::warning() const {
  if (release <= newest_release) return "";
  return fmt::format("Slurm {} is newer than any that allot knows, and is read as {}", version,
                     release_name(newest_release));
}

dialect read_dialect(std::string_view text) {
  text = text.substr(0, text.find('\n'));
  const std::string_view version = text.substr(text.rfind(' ') + 1);
  const std::vector<std::string_view> parts = split(version, ".");
  if (parts.size() < 2 || !is_digits(parts[0]) || parts[0].size() > 4)
    throw bad_answer{"squeue gave its version as " + in_quotes(text)};
  const auto release = static_cast<int>(100 * leading_number(parts[0]) + leading_number(parts[1]));
  if (release < oldest_release) {
    throw bad_answer{fmt::format("this is Slurm {}, and allot needs {} or later",
                                 printable(version), release_name(oldest_release))};
  }
  return {release, printable(version)};
}

}  // namespace allot::runtime::slurm
