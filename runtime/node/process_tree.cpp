#include "node/process_tree.hpp"

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <map>
#include <sstream>
#include <vector>

#include "control/descriptor.hpp"
#include "control/message.hpp"

namespace allot::runtime {
namespace {

struct kinship {
  pid_t process = 0;
  pid_t parent = 0;
  pid_t group = 0;
};

std::string proc_file(pid_t process, const char* name) {
  return read_file("/proc/" + std::to_string(process) + "/" + name);
}

kinship kinship_of(pid_t process) {
  // The line reads `pid (name) state parent group`, and the name may hold anything.
  const std::string line = proc_file(process, "stat");
  kinship found{process};
  char state = 0;
  std::istringstream{line.substr(line.rfind(')') + 1)} >> state >> found.parent >> found.group;
  return found;
}

std::vector<pid_t> all_processes() {
  std::vector<pid_t> all;
  std::error_code error;
  for (std::filesystem::directory_iterator next{"/proc", error}, end; next != end;
       next.increment(error)) {
    if (const auto id = whole_number(next->path().filename().string())) {
      all.push_back(static_cast<pid_t>(*id));
    }
  }
  return all;
}

std::vector<kinship> own_descendants() {
  std::multimap<pid_t, kinship> by_parent;
  for (const pid_t process : all_processes()) {
    const kinship next = kinship_of(process);
    by_parent.emplace(next.parent, next);
  }
  std::vector<kinship> family{{::getpid()}};
  for (std::size_t at = 0; at < family.size(); ++at) {
    while (const auto child = by_parent.extract(family[at].process)) {
      family.push_back(child.mapped());
    }
  }
  family.erase(family.begin());
  return family;
}

}  // namespace

void signal_descendants(int number, pid_t group) {
  bool group_has_it = false;
  for (const kinship& next : own_descendants()) {
    if (next.group != group) {
      ::kill(next.process, number);
    } else if (!std::exchange(group_has_it, true)) {
      ::kill(-group, number);
    }
  }
}

bool descends_from(pid_t process, pid_t ancestor) {
  while (process > 1 && process != ancestor) process = kinship_of(process).parent;
  return process == ancestor;
}

bool kill_marked(const std::string& variable) {
  bool any = false;
  for (const pid_t process : all_processes()) {
    if (('\0' + proc_file(process, "environ")).find('\0' + variable + '\0') != std::string::npos) {
      any = ::kill(process, SIGKILL) == 0 || any;
    }
  }
  return any;
}

}  // namespace allot::runtime
