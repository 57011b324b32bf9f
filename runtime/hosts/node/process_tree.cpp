#include "hosts/node/process_tree.hpp"

#include <csignal>
#include <filesystem>
#include <iterator>
#include <map>
#include <sstream>

#include "os/descriptor.hpp"
#include "protocol/message.hpp"

namespace allot::runtime {
namespace {

/// The kernel's PF_FORKNOEXEC.
constexpr std::uint64_t forked_flag = 0x40;

std::string proc_path(pid_t process, const std::string& name) {
  return "/proc/" + std::to_string(process) + "/" + name;
}

/// The variables that a process was started with, each after a null.
std::string environment_of(pid_t process) {
  return '\0' + read_file(proc_path(process, "environ"));
}

seen_process look_at(pid_t process) {
  // The line begins `pid (name) state`, and the name may hold anything.
  const std::string line = read_file(proc_path(process, "stat"));
  std::istringstream rest{line.substr(line.rfind(')') + 1)};
  const std::vector<std::string> words{std::istream_iterator<std::string>{rest}, {}};
  // Fields are numbered as in proc(5).
  const auto field = [&words](std::size_t number) {
    return number - 3 < words.size() ? whole_number(words[number - 3]).value_or(0) : 0;
  };
  const auto bits = [&field](std::size_t number) {
    return static_cast<std::uint64_t>(field(number));
  };
  return {.id = process,
          .parent = static_cast<pid_t>(field(4)),
          .group = static_cast<pid_t>(field(5)),
          // It shows as a zombie once its first thread has ended.
          .alive = !words.empty() && (words.front() != "Z" || field(20) > 1),
          .forked = (bits(9) & forked_flag) != 0,
          .threads = static_cast<int>(field(20)),
          .started = bits(22),
          .blocked = bits(32),
          .ignored = bits(33),
          .caught = bits(34)};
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

bool descends_from(pid_t process, pid_t ancestor) {
  while (process > 1 && process != ancestor) process = look_at(process).parent;
  return ancestor != 0 && process == ancestor;
}

bool carries(pid_t process, const std::string& variable) {
  return environment_of(process).find('\0' + variable + '\0') != std::string::npos;
}

std::vector<pid_t> ids_in_namespaces(pid_t process) {
  const std::string status = read_file(proc_path(process, "status"));
  const std::string label = "\nNSpid:";
  const std::size_t at = status.find(label);
  std::istringstream ids{at == std::string::npos ? "" : status.substr(at + label.size())};
  return {std::istream_iterator<pid_t>{ids}, {}};
}

}  // namespace

bool seen_process::handles(int signal) const {
  // While a process is in `sigwait`, the kernel shows its signals as unblocked.
  return catches(signal) || (blocked >> (signal - 1) & 1U) != 0 ||
         read_file(proc_path(id, "wchan")).find("sigtimedwait") != std::string::npos;
}

bool seen_process::has_variable(const std::string& variable) const {
  return environment_of(id).find('\0' + variable + '=') != std::string::npos;
}

std::string seen_process::pipe_at(int file) const {
  std::error_code ignored_error;
  const std::string target =
      std::filesystem::read_symlink(proc_path(id, "fd/" + std::to_string(file)), ignored_error);
  return target.starts_with("pipe:") ? target : "";
}

std::vector<seen_process> descendants_of(pid_t ancestor) {
  std::multimap<pid_t, seen_process> by_parent;
  for (const pid_t process : all_processes()) {
    const seen_process next = look_at(process);
    by_parent.emplace(next.parent, next);
  }
  std::vector<seen_process> family{{.id = ancestor}};
  for (std::size_t at = 0; at < family.size(); ++at) {
    while (const auto child = by_parent.extract(family[at].id)) family.push_back(child.mapped());
  }
  std::erase_if(family, [](const seen_process& next) { return !next.alive; });
  return family;
}

void signal_descendants(pid_t ancestor, int number, pid_t group) {
  bool group_has_it = false;
  for (const seen_process& next : descendants_of(ancestor)) {
    if (next.group != group) {
      ::kill(next.id, number);
    } else if (!std::exchange(group_has_it, true)) {
      ::kill(-group, number);
    }
  }
}

void drop_own_processes(std::vector<int>& ids, pid_t supervisor, const std::string& mark) {
  std::erase_if(ids, [&](pid_t id) {
    const bool unknown = ::kill(id, 0) != 0 && errno == ESRCH;
    return unknown || descends_from(id, supervisor) || carries(id, mark);
  });
  if (ids.empty() || supervisor == 0) return;
  for (const seen_process& own : descendants_of(supervisor)) {
    for (const pid_t id : ids_in_namespaces(own.id)) std::erase(ids, id);
  }
}

std::string process_name(pid_t process) {
  const std::string line = read_file(proc_path(process, "comm"));
  return line.substr(0, line.find('\n'));
}

bool kill_marked(const std::string& variable) {
  bool any = false;
  for (const pid_t process : all_processes()) {
    if (carries(process, variable)) any = ::kill(process, SIGKILL) == 0 || any;
  }
  return any;
}

}  // namespace allot::runtime
