#pragma once

#include "control/server.hpp"

namespace allot::runtime {

/// The `allot run` that a job belongs to.
struct attachment {
  std::shared_ptr<client> peer{};
  /// The job's stdin, stdout and stderr.
  std::vector<descriptor> streams{};
  bool terminal = false;
  /// Whether a person reads its comments, some of which are dear to make.
  bool chatty = false;
  subscription reminder{};

  void comment(const std::string& line) const {
    if (chatty) peer->send(message{}.add("comment", line));
  }
};

}  // namespace allot::runtime
