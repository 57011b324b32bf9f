#include "os/cgroup.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <iterator>
#include <sstream>

#include "os/descriptor.hpp"
#include "os/device_filter.hpp"

namespace allot::runtime {
namespace {

std::vector<std::string> split_at(std::string text, char separator) {
  std::ranges::replace(text, separator, ' ');
  std::istringstream parts{text};
  return {std::istream_iterator<std::string>{parts}, {}};
}

bool lists(const std::string& text, char separator, std::string_view word) {
  return std::ranges::count(split_at(text, separator), word) > 0;
}

/// Where a cgroup's path lies among the mounts of its hierarchy, which is version 2's if there is
/// no controller. A container's mount shows only a part of it. Empty if none has it.
std::string mounted_at(const std::string& path, std::string_view controller) {
  std::istringstream mounts{read_file("/proc/self/mountinfo")};
  for (std::string line; std::getline(mounts, line);) {
    // See proc(5): the fourth and fifth are root and place, and the last three describe the type.
    const std::vector<std::string> field = split_at(line, ' ');
    const std::string& type = field.at(field.size() - 3);
    if (controller.empty() ? type != "cgroup2"
                           : type != "cgroup" || !lists(field.back(), ',', controller)) {
      continue;
    }
    const std::string below = std::filesystem::path{path}.lexically_relative(field.at(3));
    if (!below.starts_with("..")) return below == "." ? field.at(4) : field.at(4) + "/" + below;
  }
  return {};
}

}  // namespace

cgroup cgroup::own(std::string_view controller) {
  std::string found;
  std::istringstream lines{read_file("/proc/self/cgroup")};
  // Version 2 comes last, with no controllers named.
  for (std::string number, names, path; found.empty() && std::getline(lines, number, ':') &&
                                        std::getline(lines, names, ':') &&
                                        std::getline(lines, path);) {
    if (names.empty()) found = mounted_at(path, "");
    if (lists(names, ',', controller)) found = mounted_at(path, controller);
  }
  if (found.empty()) throw std::runtime_error{"no cgroups are mounted"};
  return cgroup{found};
}

bool cgroup::has(const std::string& file) const {
  return ::access((folder_ + "/" + file).c_str(), F_OK) == 0;
}

std::string cgroup::get(const std::string& file) const { return read_file(folder_ + "/" + file); }

void cgroup::set(const std::string& file, const std::string& value) const {
  const std::string path = folder_ + "/" + file;
  const std::string what = "cannot write " + path;
  const descriptor opened{checked(::open(path.c_str(), O_WRONLY | O_CLOEXEC), what)};
  checked(::write(opened.get(), value.data(), value.size()), what);
}

void cgroup::make() const {
  const std::string what = "cannot make a cgroup in " + folder_.substr(0, folder_.rfind('/'));
  if (::mkdir(folder_.c_str(), 0755) != 0 && errno != EEXIST) checked(-1, what);
}

void cgroup::remove() const { ::rmdir(folder_.c_str()); }

void cgroup::pass_down(const std::string& controller, bool may_vacate) const {
  if (!is_version_2() || lists(get("cgroup.subtree_control"), ' ', controller)) return;
  if (!lists(get("cgroup.controllers"), ' ', controller)) {
    throw std::runtime_error{fmt::format("{} lacks the {} controller", folder_, controller)};
  }
  // Only the root has no type, and it may hold processes.
  const std::vector<std::string> processes = split_at(get("cgroup.procs"), ' ');
  if (has("cgroup.type") && !processes.empty()) {
    if (!may_vacate) {
      throw std::runtime_error{folder_ + " holds processes; name another cgroup with --cgroup"};
    }
    const cgroup aside = child("main");
    aside.make();
    for (const std::string& process : processes) aside.set("cgroup.procs", process);
  }
  set("cgroup.subtree_control", "+" + controller);
}

void cgroup::limit_memory(std::int64_t bytes) const {
  const std::string limit = std::to_string(bytes);
  // A kernel may be set not to count swap.
  if (is_version_2()) {
    set("memory.max", limit);
    if (has("memory.swap.max")) set("memory.swap.max", "0");
  } else {
    set("memory.limit_in_bytes", limit);
    if (has("memory.memsw.limit_in_bytes")) set("memory.memsw.limit_in_bytes", limit);
    // Inherited, this would leave the processes waiting for memory for ever.
    set("memory.oom_control", "0");
  }
}

bool cgroup::ran_out_of_memory() const {
  std::istringstream lines{get(is_version_2() ? "memory.events" : "memory.oom_control")};
  std::int64_t count = 0;
  for (std::string name; lines >> name >> count;) {
    if (name == "oom_kill") return count > 0;
  }
  return false;
}

void cgroup::limit_cpus(const std::vector<int>& cpus) const {
  // Version 1 takes no process until it has memory nodes too.
  if (!is_version_2()) set("cpuset.mems", get("../cpuset.mems"));
  set("cpuset.cpus", fmt::format("{}", fmt::join(cpus, ",")));
}

std::vector<int> cgroup::cpus() const {
  std::vector<int> all;
  for (const std::string& range : split_at(get("cpuset.cpus"), ',')) {
    const int last = std::stoi(range.substr(range.find('-') + 1));
    for (int cpu = std::stoi(range); cpu <= last; ++cpu) all.push_back(cpu);
  }
  return all;
}

void cgroup::deny_devices(int major, int end, const std::vector<int>& kept) const {
  if (is_version_2()) return attach_device_filter(folder_, major, end, kept);
  for (int minor = 0; minor < end; ++minor) {
    if (std::ranges::count(kept, minor) > 0) continue;
    set("devices.deny", fmt::format("c {}:{} rwm", major, minor));
  }
}

}  // namespace allot::runtime
