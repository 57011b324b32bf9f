#include "hosts/slurm/submit_options.hpp"

#include <sstream>

#include "hosts/slurm/notation.hpp"
#include "text/text.hpp"

namespace allot::runtime::slurm {
namespace {

/// Reads `[R][B]:SIGNAL[@SECONDS]`. A signal that no job can catch would leave it no grace.
std::optional<own_signal> read_signal(std::string value) {
  std::erase_if(value, [](char next) { return next == '"' || next == '\''; });
  value = lower_case(value.substr(0, value.find('@')));
  const std::size_t colon = value.find(':');
  std::string name = value.substr(colon + 1);
  if (name.starts_with("sig")) name.erase(0, 3);
  const bool is_number = is_digits(name) && name.size() <= 2 && !is_among(name, "0 9 19");
  if (!is_number && !is_among(name, "hup int quit abrt alrm term usr1 usr2 urg cont xcpu"))
    return std::nullopt;
  for (char& next : name) next = is_ascii_letter(next) ? static_cast<char>(next - 'a' + 'A') : next;
  return own_signal{name, colon != std::string::npos && value.find('b') < colon};
}

}  // namespace

submit_options read_submit_line(std::string_view line) {
  submit_options found;
  std::istringstream words{std::string{line}};
  for (std::string word; words >> word;) {
    found.asks_requeue |= word == "--requeue" || word.starts_with("--requeue=");
    std::string value;
    if (word == "--signal") words >> value;
    if (word.starts_with("--signal=")) value = word.substr(word.find('=') + 1);
    if (auto signal = read_signal(value)) found.signal = std::move(signal);
  }
  return found;
}

submit_options read_directives(std::string_view script) {
  std::string options;
  for (const std::string_view line : split(script, "\n")) {
    // sbatch reads no further than the first command.
    if (!trimmed(line).empty() && !trimmed(line).starts_with('#')) break;
    if (line.starts_with("#SBATCH")) options.append(line.substr(0, line.find('#', 1))).append(" ");
  }
  return read_submit_line(options);
}

}  // namespace allot::runtime::slurm
