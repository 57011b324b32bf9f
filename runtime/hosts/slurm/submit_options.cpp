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

bool is_script(std::string_view word) {
  return word.ends_with(".sh") || word.ends_with(".sbatch") || word.ends_with(".slurm");
}

}  // namespace

submit_options read_submit_line(std::string_view line) {
  submit_options found;
  std::istringstream words{std::string{line}};
  // Slurm keeps the line without its quotes, so the job's own command runs on into what follows.
  bool is_in_command = false;
  bool follows_option = false;
  for (std::string word; words >> word;) {
    is_in_command |= word.starts_with("--wrap") ||
                     (!word.starts_with('-') && is_script(word) && !follows_option);
    follows_option = word.starts_with('-') && word.find('=') == std::string::npos;
    found.asks_requeue |= word == "--requeue" || word.starts_with("--requeue=");
    std::string value;
    if (word == "--signal") words >> value;
    if (word.starts_with("--signal=")) value = word.substr(word.find('=') + 1);
    if (is_in_command && value.find_first_of(":@") == std::string::npos) continue;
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
  submit_options found = read_submit_line(options);
  found.starts_steps = std::ranges::any_of(
      words_of("srun mpirun mpiexec"),
      [&](std::string_view name) { return script.find(name) != std::string_view::npos; });
  return found;
}

}  // namespace allot::runtime::slurm
