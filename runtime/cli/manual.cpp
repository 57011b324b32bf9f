#include "cli/manual.hpp"

#include <boost/algorithm/string/split.hpp>
#include <filesystem>
#include <fstream>

namespace allot::runtime {

std::vector<std::string> flags_of(const option& given) {
  std::vector<std::string> flags;
  if (given.names.starts_with('-')) {
    boost::split(flags, given.names, [](char next) { return next == ','; });
  }
  return flags;
}

bool takes_value(const option& given) { return !std::holds_alternative<bool*>(given.target); }

bool takes_many(const option& given) {
  return std::holds_alternative<std::vector<std::string>*>(given.target);
}

void write_manual(const std::vector<command>& commands, const std::string& folder) {
  const auto write = [&folder](const std::string& name, const std::string& text) {
    const std::filesystem::path path = std::filesystem::path{folder} / name;
    std::filesystem::create_directories(path.parent_path());
    if (!(std::ofstream{path} << text << std::flush)) {
      throw std::runtime_error{"cannot write " + path.string()};
    }
  };
  write("man/man1/allot.1", program_page(commands));
  for (const command& next : commands) {
    write("man/man1/allot-" + next.name + ".1", command_page(next));
  }
  write("bash-completion/completions/allot", bash_completion(commands));
  write("zsh/site-functions/_allot", zsh_completion(commands));
}

}  // namespace allot::runtime
