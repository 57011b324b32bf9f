#pragma once

#include "os/command.hpp"

/// Man pages and shell completion, made from the definitions that the parser reads.
namespace allot::runtime {

/// With a folder after it, this argument makes the program write them there. The build gives it.
inline constexpr std::string_view manual_argument = "--write-manual";

inline constexpr const char* program_summary = "decides which job gets which GPUs, and when";

/// An option's names, such as `-f` and `--follow`. None if it is positional.
[[nodiscard]] std::vector<std::string> flags_of(const option& given);
[[nodiscard]] bool takes_value(const option& given);
[[nodiscard]] bool takes_many(const option& given);

[[nodiscard]] std::string program_page(const std::vector<command>& commands);
[[nodiscard]] std::string command_page(const command& given);
[[nodiscard]] std::string bash_completion(const std::vector<command>& commands);
[[nodiscard]] std::string zsh_completion(const std::vector<command>& commands);

/// Writes all of those, laid out as under `/usr/share`.
void write_manual(const std::vector<command>& commands, const std::string& folder);

}  // namespace allot::runtime
