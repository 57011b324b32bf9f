#pragma once

#include <optional>
#include <string>

#include "os/command.hpp"
#include "os/descriptor.hpp"

namespace allot::runtime {

[[nodiscard]] inline option state_option(std::optional<std::string>& folder) {
  return {"--state", "DIR", "The daemon's state folder; also ALLOT_STATE", &folder};
}

/// The folder where a daemon keeps everything, locked for as long as this lives.
class state_folder {
 public:
  /// Takes `given`, else ALLOT_STATE, else /var/lib/allot for root and ~/.local/state/allot for
  /// others. Throws if another daemon has it, or if another user could tamper with it.
  explicit state_folder(const std::optional<std::string>& given);

  /// Absolute.
  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] std::string database_file() const { return path_ + "/allot.db"; }

  /// The path of a folder inside, made if need be, that only the daemon's user can enter.
  [[nodiscard]] std::string private_folder(const std::string& name) const;

  /// The socket that clients connect to.
  [[nodiscard]] descriptor listen() const;

 private:
  std::string path_;
  descriptor lock_;
};

/// Connects to the daemon of that folder; by default the user's own, else the machine's. Throws
/// `no_daemon` if none answers.
[[nodiscard]] descriptor connect_to_daemon(const std::optional<std::string>& given);

class no_daemon : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// For one that has its socket open, and does nothing.
[[nodiscard]] no_daemon stalled_daemon();

}  // namespace allot::runtime
