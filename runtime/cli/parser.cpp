#include "cli/parser.hpp"

#include <CLI/CLI.hpp>
#include <allot/detail/text.hpp>
#include <cstdio>

#include "cli/manual.hpp"
#include "text/input_error.hpp"
#include "text/text.hpp"

namespace allot::runtime {
namespace {

CLI::Option* bind_option(CLI::App& app, const option& given, bool* target) {
  return app.add_flag(given.names, *target, given.help);
}

template <class Value>
CLI::Option* bind_option(CLI::App& app, const option& given, Value* target) {
  return app.add_option(given.names, *target, given.help);
}

template <class Value>
CLI::Option* bind_option(CLI::App& app, const option& given, std::optional<Value>* target) {
  const auto store = [target](const Value& value) { *target = value; };
  return app.add_option_function<Value>(given.names, store, given.help);
}

/// CLI11 reads `[a,b]` as two values, so such a word goes through it with a zero byte at its end.
std::vector<std::string> guarded_in_reverse(int count, char** arguments) {
  std::vector<std::string> words;
  while (--count > 0) {
    std::string& word = words.emplace_back(arguments[count]);
    if (word.starts_with('[') && word.ends_with(']')) word.push_back('\0');
  }
  return words;
}

std::string unguarded(std::string word) {
  if (word.ends_with('\0')) word.pop_back();
  return word;
}

/// CLI11's own lists would read `{}` as no value, which a job's arguments must survive.
CLI::Option* bind_option(CLI::App& app, const option& given, std::vector<std::string>* target) {
  const auto store = [target](const CLI::results_t& values) {
    *target = values;
    return true;
  };
  CLI::Option* list = app.add_option(given.names, store, given.help);
  // A positional list takes words only while it has fewer than the least that it expects.
  constexpr int endless = CLI::detail::expected_max_vector_size;
  if (list->get_positional()) list->expected(endless, endless);
  return list->take_all()->delimiter(given.delimiter);
}

void add_command(CLI::App& program, const command& given) {
  CLI::App& app = *program.add_subcommand(given.name, given.summary);
  for (const option& next : given.options) {
    std::visit([&](auto* target) { return bind_option(app, next, target); }, next.target)
        ->type_name(next.value_name)
        ->transform(unguarded)
        ->required(next.required);
    // The flags after a job's program are that program's, as with `nice` and `env`.
    if (next.names == "COMMAND") app.positionals_at_end();
  }
  for (const option& next : given.options) {
    CLI::Option& added = *app.get_option(next.names.substr(next.names.find(',') + 1));
    if (!next.needs.empty()) added.needs(next.needs);
    if (!next.excludes.empty()) added.excludes(next.excludes);
  }
  std::string footer = given.examples.size() > 1 ? "Examples:" : "Example:";
  for (const std::string& example : given.examples) footer += "\n  " + example;
  app.footer(footer);
}

}  // namespace

int run_command(const std::vector<command>& commands, int count, char** arguments) {
  const std::string_view word = count > 1 ? arguments[1] : "--";
  const auto chosen =
      std::ranges::find_if(commands, [word](const command& next) { return next.name == word; });
  CLI::App program{std::string{"allot "} + program_summary + ".", "allot"};
  program.set_version_flag("--version", "allot " ALLOT_VERSION_TEXT);
  program.require_subcommand(1);
  program.footer("Start with:\n  allot demo");
  std::vector<std::string_view> names;
  for (const command& next : commands) {
    names.emplace_back(next.name);
    if (chosen == commands.end() || &next == &*chosen) add_command(program, next);
  }
  if (chosen == commands.end() && !word.starts_with('-')) {
    throw input_error{"there is no command " + in_quotes(word) + detail::did_you_mean(word, names)};
  }
  try {
    if (count > 1) program.parse(guarded_in_reverse(count, arguments));
  } catch (const CLI::ParseError& wrong) {
    if (wrong.get_exit_code() == 0) return program.exit(wrong);
    const std::string name = chosen != commands.end() ? chosen->name + " " : "";
    throw input_error{std::string{wrong.what()} + "; see `allot " + name + "--help`"};
  }
  if (chosen != commands.end()) return chosen->run();
  static_cast<void>(std::fputs(program.help().c_str(), stderr));
  return exit_bad_input;
}

}  // namespace allot::runtime
