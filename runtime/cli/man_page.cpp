#include <fmt/format.h>

#include <boost/algorithm/string/case_conv.hpp>
#include <boost/algorithm/string/replace.hpp>

#include "cli/manual.hpp"

namespace allot::runtime {
namespace {

/// As text, whatever it holds or begins with.
std::string roff(std::string text) {
  for (const auto& [plain, escaped] : {std::pair{"\\", "\\e"}, std::pair{"-", "\\-"},
                                       std::pair{"'", "\\(aq"}, std::pair{"`", "\\(ga"}}) {
    boost::replace_all(text, plain, escaped);
  }
  return text.starts_with('.') ? "\\&" + text : text;
}

std::string bold(const std::string& text) { return "\\fB" + roff(text) + "\\fR"; }
std::string italic(const std::string& text) { return "\\fI" + roff(text) + "\\fR"; }

std::string page_head(const std::string& name, const std::string& summary,
                      const std::string& synopsis) {
  return fmt::format(".TH {} 1 \"\" \"allot " ALLOT_VERSION_TEXT
                     "\" \"allot manual\"\n.nh\n.ad l\n.SH NAME\n{} \\- {}\n.SH SYNOPSIS\n{}\n",
                     boost::to_upper_copy(name), roff(name), roff(summary), synopsis);
}

std::string tagged(const std::string& tag, const std::string& text) {
  return fmt::format(".TP\n{}\n{}\n", tag, text);
}

/// Such as `-f, --follow`, `--gpus N` or `ID...`.
std::string usage_of(const option& given) {
  std::vector<std::string> flags = flags_of(given);
  if (flags.empty()) return italic(given.names) + (takes_many(given) ? "..." : "");
  for (std::string& flag : flags) flag = bold(flag);
  return fmt::format("{}{}", fmt::join(flags, ", "),
                     takes_value(given) ? " " + italic(given.value_name) : "");
}

std::string description_of(const option& given) {
  std::string text = roff(given.help) + ".";
  if (takes_many(given) && !flags_of(given).empty()) text += "\nIt may be repeated.";
  if (!given.needs.empty()) text += "\nIt needs " + bold(given.needs) + ".";
  if (!given.excludes.empty()) text += "\nIt excludes " + bold(given.excludes) + ".";
  return text;
}

}  // namespace

std::string program_page(const std::vector<command>& commands) {
  std::string page =
      page_head("allot", program_summary,
                bold("allot") + " " + italic("COMMAND") + " [" + italic("ARGUMENTS") + "]");
  page += ".SH COMMANDS\n";
  for (const command& next : commands) {
    page += tagged(bold("allot-" + next.name) + "(1)", roff(next.summary) + ".");
  }
  return page + ".SH OPTIONS\n" +
         tagged(bold("-h") + ", " + bold("--help"), "Print the commands, or one's options.") +
         tagged(bold("--version"), "Print the version.") + ".SH ENVIRONMENT\n" +
         tagged(bold("ALLOT_STATE"), "The state folder of the daemon to talk to.") +
         ".SH EXIT STATUS\n0 on success, 1 on a failure, and 2 for bad input.\n" + bold("run") +
         " and " + bold("wait") + " exit as their job did.\n.SH SEE ALSO\nThe full manual is in " +
         italic("share/doc/allot") + ", under the prefix where allot is installed.\n";
}

std::string command_page(const command& given) {
  std::string synopsis = bold("allot " + given.name) + " [" + italic("OPTIONS") + "]";
  std::string options;
  for (const option& next : given.options) {
    options += tagged(usage_of(next), description_of(next));
    if (next.names == "COMMAND") synopsis += " [" + bold("--") + "]";
    if (next.required) {
      synopsis += " " + usage_of(next);
    } else if (flags_of(next).empty()) {
      synopsis += " [" + usage_of(next) + "]";
    }
  }
  std::string page = page_head("allot-" + given.name, given.summary, synopsis) + ".SH OPTIONS\n" +
                     options + tagged(bold("-h") + ", " + bold("--help"), "Print these options.") +
                     ".SH EXAMPLES\n.nf\n";
  for (const std::string& example : given.examples) page += roff(example) + "\n";
  return page + ".fi\n.SH SEE ALSO\n" + bold("allot") + "(1)\n";
}

}  // namespace allot::runtime
