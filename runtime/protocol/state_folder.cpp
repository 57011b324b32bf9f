#include "protocol/state_folder.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <filesystem>

#include "os/process.hpp"
#include "protocol/wire.hpp"
#include "text/input_error.hpp"

namespace allot::runtime {
namespace {

constexpr const char* machine_state = "/var/lib/allot";
constexpr const char* socket_name = "/socket";

/// The folders to try. A daemon takes the first.
std::vector<std::string> state_candidates(const std::optional<std::string>& given) {
  if (given && given->empty()) throw input_error{"--state needs a folder"};
  const std::string named = given.value_or(environment_value("ALLOT_STATE"));
  if (!named.empty()) return {named};
  if (::geteuid() == 0) return {machine_state};
  const std::string base = environment_value("XDG_STATE_HOME");
  if (base.starts_with('/')) return {base + "/allot", machine_state};
  const std::string home = environment_value("HOME");
  return {(home.empty() ? own_identity().home : home) + "/.local/state/allot", machine_state};
}

/// Calls `bind` or `connect` on a folder's socket, however long the folder's path is.
int at_socket(int (*call)(int, const sockaddr*, socklen_t), int socket, const std::string& folder) {
  sockaddr_un address{AF_UNIX, {}};
  std::string path = folder + socket_name;
  descriptor opened;
  if (path.size() >= sizeof address.sun_path) {
    opened = descriptor{::open(folder.c_str(), O_PATH | O_CLOEXEC)};
    if (!opened) return -1;
    path = fmt::format("/proc/self/fd/{}{}", opened.get(), socket_name);
  }
  path.copy(address.sun_path, path.size());
  return call(socket, reinterpret_cast<const sockaddr*>(&address), sizeof address);
}

descriptor unix_socket() {
  return descriptor{checked(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), "no socket")};
}

/// Makes the folder with `mode` if it is new. Else it must be this user's, and loses any of
/// `forbidden` that it has.
void claim_folder(const std::string& path, mode_t mode, mode_t forbidden) {
  if (::mkdir(path.c_str(), mode) == 0) {
    checked(::chmod(path.c_str(), mode), "cannot set up " + path);
  } else if (errno != EEXIST) {
    checked(-1, "cannot make the folder " + path);
  }
  struct stat found {};
  checked(::lstat(path.c_str(), &found), "cannot read " + path);
  if (!S_ISDIR(found.st_mode)) throw input_error{path + " is not a folder"};
  if (found.st_uid != ::geteuid() || (found.st_mode & S_ISVTX) != 0) {
    throw std::runtime_error{path +
                             " belongs to another user or is shared, so it cannot keep "
                             "jobs safe; give --state a folder of your own"};
  }
  if ((found.st_mode & forbidden) != 0) {
    checked(::chmod(path.c_str(), found.st_mode & ALLPERMS & ~forbidden), "cannot protect " + path);
  }
}

}  // namespace

state_folder::state_folder(const std::optional<std::string>& given) {
  namespace fs = std::filesystem;
  fs::path folder = fs::weakly_canonical(fs::absolute(state_candidates(given).front()));
  if (!folder.has_filename()) folder = folder.parent_path();
  std::error_code reported_below;
  fs::create_directories(folder.parent_path(), reported_below);
  path_ = folder;
  claim_folder(path_, ::geteuid() == 0 ? 0755 : 0700, S_IWGRP | S_IWOTH);

  const std::string file = path_ + "/lock";
  lock_ = descriptor{checked(::open(file.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600),
                             "cannot open " + file)};
  // No child inherits this kind of lock, so it ends exactly when the daemon does.
  struct flock whole {};
  whole.l_type = F_WRLCK;
  if (::fcntl(lock_.get(), F_SETLK, &whole) == 0) return;
  if (errno != EAGAIN && errno != EACCES) checked(-1, "cannot lock " + file);
  ::fcntl(lock_.get(), F_GETLK, &whole);
  throw std::runtime_error{
      fmt::format("another daemon (process {}) already serves {}", whole.l_pid, path_)};
}

std::string state_folder::private_folder(const std::string& name) const {
  std::string folder = path_ + "/" + name;
  claim_folder(folder, 0700, S_IRWXG | S_IRWXO);
  return folder;
}

descriptor state_folder::listen() const {
  const std::string file = path_ + socket_name;
  const std::string what = "cannot listen on " + file;
  descriptor socket = unix_socket();
  ::unlink(file.c_str());
  checked(at_socket(::bind, socket.get(), path_), what);
  checked(::chmod(file.c_str(), ::geteuid() == 0 ? 0666 : 0600), what);
  checked(::listen(socket.get(), SOMAXCONN), what);
  return socket;
}

no_daemon stalled_daemon() {
  return no_daemon{
      "the daemon does not answer, so it is stopped or stuck; once it is back, `allot queue` shows "
      "how things stand"};
}

descriptor connect_to_daemon(const std::optional<std::string>& given) {
  std::string tried;
  for (const std::string& folder : state_candidates(given)) {
    descriptor socket = unix_socket();
    const timeval limit{std::chrono::ceil<std::chrono::seconds>(stall_time).count(), 0};
    for (const int way : {SO_SNDTIMEO, SO_RCVTIMEO}) {
      ::setsockopt(socket.get(), SOL_SOCKET, way, &limit, sizeof limit);
    }
    if (at_socket(::connect, socket.get(), folder) != 0) {
      if (errno == EAGAIN) throw stalled_daemon();
      const char* why = errno == EACCES ? " (you may not enter it)" : "";
      tried += (tried.empty() ? "" : " or ") + folder + why;
      continue;
    }
    // A request holds the caller's environment, which is not for any other user's eyes.
    ucred daemon{};
    socklen_t size = sizeof daemon;
    checked(::getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &daemon, &size), "no peer");
    if (daemon.uid == 0 || daemon.uid == ::geteuid()) return socket;
    throw std::runtime_error{"the daemon in " + folder +
                             " is not root, so it serves only its own user"};
  }
  throw no_daemon{"no daemon answers in " + tried + "; start one with `allot serve`"};
}

}  // namespace allot::runtime
