#pragma once

#include <algorithm>

#include "daemon/server.hpp"

namespace allot::runtime {

/// What `--mine`, `--user` and `--name` select. An empty list takes any.
struct job_filter {
  job_filter() = default;
  explicit job_filter(const request& asked)
      : users{asked.body.list("of_user")}, names{asked.body.list("with_name")} {
    if (asked.body.has("mine")) users.push_back(asked.from->who().name);
  }

  [[nodiscard]] bool takes_all() const { return users.empty() && names.empty(); }

  [[nodiscard]] bool takes(const std::string& user, const std::string& name) const {
    return (users.empty() || std::ranges::count(users, user) > 0) &&
           (names.empty() || std::ranges::count(names, name) > 0);
  }

  std::vector<std::string> users;
  std::vector<std::string> names;
};

}  // namespace allot::runtime
