#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

namespace allot::runtime {

/// Who a process is, or is to be.
struct identity {
  uid_t uid = 0;
  gid_t gid = 0;
  std::vector<gid_t> groups{};
  /// The login, or the number if there is none.
  std::string name{};
  std::string home{};

  [[nodiscard]] bool in_group(const std::string& group) const;
};

/// The process at the other end of a Unix socket, on the kernel's word.
[[nodiscard]] identity peer_of(int socket);

/// With the login and the home of that user.
[[nodiscard]] identity named_identity(uid_t uid, gid_t gid, std::vector<gid_t> groups);

[[nodiscard]] std::optional<identity> find_user(const std::string& name);
[[nodiscard]] identity own_identity();

}  // namespace allot::runtime
