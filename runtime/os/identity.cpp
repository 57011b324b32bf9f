#include "os/identity.hpp"

#include <grp.h>
#include <pwd.h>
#include <sys/socket.h>

#include <algorithm>

#include "os/descriptor.hpp"

namespace allot::runtime {
namespace {

/// Calls one of the `get..._r` functions. The entry's text lies in `buffer`.
template <class Entry, class Key>
std::optional<Entry> look_up(int (*find)(Key, Entry*, char*, std::size_t, Entry**), Key key,
                             std::vector<char>& buffer) {
  Entry entry{};
  Entry* found = nullptr;
  buffer.resize(4096);
  while (find(key, &entry, buffer.data(), buffer.size(), &found) == ERANGE) {
    buffer.resize(buffer.size() * 2);
  }
  return found != nullptr ? std::optional{entry} : std::nullopt;
}

}  // namespace

identity named_identity(uid_t uid, gid_t gid, std::vector<gid_t> groups) {
  std::vector<char> buffer;
  const std::optional<passwd> user = look_up(::getpwuid_r, uid, buffer);
  return {uid, gid, std::move(groups), user ? user->pw_name : std::to_string(uid),
          user ? user->pw_dir : "/"};
}

bool identity::in_group(const std::string& group) const {
  std::vector<char> buffer;
  const auto found = look_up(::getgrnam_r, group.c_str(), buffer);
  return found && (found->gr_gid == gid || std::ranges::count(groups, found->gr_gid) > 0);
}

identity peer_of(int socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  checked(::getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size), "cannot tell who is there");
  // Asked with no room, the kernel says how much it needs.
  size = 0;
  ::getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, nullptr, &size);
  std::vector<gid_t> groups(size / sizeof(gid_t));
  if (size > 0) {
    checked(::getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, groups.data(), &size),
            "cannot tell the caller's groups");
  }
  return named_identity(peer.uid, peer.gid, std::move(groups));
}

std::optional<identity> find_user(const std::string& name) {
  std::vector<char> buffer;
  const std::optional<passwd> user = look_up(::getpwnam_r, name.c_str(), buffer);
  if (!user) return std::nullopt;
  std::vector<gid_t> groups(1);
  int count = 1;
  while (::getgrouplist(user->pw_name, user->pw_gid, groups.data(), &count) < 0) {
    groups.resize(static_cast<std::size_t>(count));
  }
  groups.resize(static_cast<std::size_t>(count));
  return identity{user->pw_uid, user->pw_gid, groups, user->pw_name, user->pw_dir};
}

identity own_identity() {
  std::vector<gid_t> groups(static_cast<std::size_t>(::getgroups(0, nullptr)));
  checked(::getgroups(static_cast<int>(groups.size()), groups.data()), "cannot read my groups");
  return named_identity(::geteuid(), ::getegid(), std::move(groups));
}

}  // namespace allot::runtime
