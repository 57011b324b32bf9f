#include <fmt/format.h>

#include <boost/algorithm/string/replace.hpp>

#include "cli/manual.hpp"
#include "text/text.hpp"

namespace allot::runtime {
namespace {

enum class value_kind { other, file, folder, program };

/// By the name that the help shows for it.
value_kind kind_of(const option& given) {
  const std::string& name = flags_of(given).empty() ? given.names : given.value_name;
  if (given.names == "COMMAND") return value_kind::program;
  if (name == "DIR") return value_kind::folder;
  return is_among(name, "FILE SCENARIO") ? value_kind::file : value_kind::other;
}

const char* bash_action(const option& given) {
  constexpr std::array actions{"none", "file", "directory", "command"};
  return actions.at(static_cast<std::size_t>(kind_of(given)));
}

const char* zsh_action(const option& given) {
  constexpr std::array actions{" ", "_files", "_files -/", "_command_names -e"};
  return actions.at(static_cast<std::size_t>(kind_of(given)));
}

/// It needs nothing from the bash-completion package. Bash makes three words of `--flag=value`.
constexpr const char* bash_script =
    R"(# Completion of allot for bash, made from its commands' definitions.
_allot() {{
  local current=${{COMP_WORDS[COMP_CWORD]}} flags='' operand=none action='' at word
  local -A values=()
  if ((COMP_CWORD == 1)); then
    flags='{}'
  else
    case ${{COMP_WORDS[1]}} in
{}    esac
    for ((at = 2; at < COMP_CWORD; ++at)); do
      word=${{COMP_WORDS[at]}}
      if [[ -n $action ]]; then
        [[ $word == = ]] || action=''
      elif [[ $word == [=:] ]]; then
        action=none
      elif [[ $word == -- ]]; then
        flags=''
      elif [[ -n $flags && $word == -* ]]; then
        action=${{values[$word]-}}
      elif [[ $operand == command ]]; then
        flags='' operand=file
      fi
    done
    [[ $current == = ]] && current=''
    [[ -n $action || (-n $flags && $current == -*) ]] || action=$operand
  fi
  COMPREPLY=()
  if [[ -z $action ]]; then
    mapfile -t COMPREPLY < <(compgen -W "$flags" -- "$current")
  elif [[ $action != none ]]; then
    compopt -o filenames 2>/dev/null
    mapfile -t COMPREPLY < <(compgen -A "$action" -- "$current")
  fi
}}
complete -F _allot allot
)";

constexpr const char* zsh_script = R"(#compdef allot
# Completion of allot for zsh, made from its commands' definitions.
if ((CURRENT == 2)); then
  local -a subcommands=({}
  )
  _describe command subcommands || compadd -- --help --version
  return
fi
shift words
((CURRENT--))
case $words[1] in
{}esac
)";

std::string shell_word(const std::string& text) {
  return "'" + boost::replace_all_copy(text, "'", "'\\''") + "'";
}

/// For a part of one of `_arguments`' specifications.
std::string zsh_text(std::string text) {
  for (const std::string special : {"\\", "[", "]", ":"}) {
    boost::replace_all(text, special, "\\" + special);
  }
  return text;
}

std::string zsh_arguments(const command& given) {
  std::vector<std::string> specifications{"(- *)--help[Print these options]"};
  for (const option& next : given.options) {
    const char* many = takes_many(next) ? "*" : "";
    const std::string help = zsh_text(next.help);
    for (const std::string& flag : flags_of(next)) {
      const std::string rival = next.excludes.empty() ? "" : "(" + next.excludes + ")";
      specifications.push_back(takes_value(next)
                                   ? fmt::format("{}{}{}=[{}]:{}:{}", rival, many, flag, help,
                                                 zsh_text(next.value_name), zsh_action(next))
                                   : fmt::format("{}{}[{}]", rival, flag, help));
    }
    if (!flags_of(next).empty()) continue;
    if (kind_of(next) == value_kind::program) {
      specifications.push_back(fmt::format("(-):{}:{}", help, zsh_action(next)));
      specifications.emplace_back("*::its arguments:_normal");
    } else {
      specifications.push_back(fmt::format("{}:{}:{}", many, help, zsh_action(next)));
    }
  }
  std::string call = "_arguments -S";
  for (const std::string& next : specifications) call += " \\\n      " + shell_word(next);
  return call;
}

}  // namespace

std::string bash_completion(const std::vector<command>& commands) {
  std::string names = "--help --version";
  std::string cases;
  for (const command& next : commands) {
    std::string flags = "--help";
    std::vector<std::string> values;
    const char* operand = "none";
    for (const option& one : next.options) {
      if (flags_of(one).empty()) operand = bash_action(one);
      for (const std::string& flag : flags_of(one)) {
        flags += " " + flag;
        if (takes_value(one)) values.push_back(fmt::format("[{}]={}", flag, bash_action(one)));
      }
    }
    names += " " + next.name;
    cases += fmt::format("      {}) flags='{}' operand='{}' values=({}) ;;\n", next.name, flags,
                         operand, fmt::join(values, " "));
  }
  return fmt::format(bash_script, names, cases);
}

std::string zsh_completion(const std::vector<command>& commands) {
  std::string names;
  std::string cases;
  for (const command& next : commands) {
    names += "\n    " + shell_word(next.name + ":" + next.summary);
    cases += fmt::format("  {})\n    {} ;;\n", next.name, zsh_arguments(next));
  }
  return fmt::format(zsh_script, names, cases);
}

}  // namespace allot::runtime
