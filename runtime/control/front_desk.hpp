#pragma once

#include "control/answers.hpp"
#include "control/demand_sources.hpp"
#include "control/serve_config.hpp"
#include "control/server.hpp"
#include "control/state_folder.hpp"

namespace allot::runtime {

/// What every daemon stands on.
struct daemon_base {
  /// Locks the state folder, and opens its database.
  daemon_base(const std::optional<std::string>& state, serve_config given)
      : config{std::move(given)}, folder{state}, store{folder.database_file()} {}

  /// A reload replaces it.
  serve_config config;
  state_folder folder;
  database store;
  event_loop loop;
};

/// The side of a daemon that people see, whichever its host. It answers `queue`, `usage`, `why`,
/// `demand`, `reload` and Prometheus, checks who may ask, and passes other commands to the host.
///
///     daemon_base base{state, read_serve_config(file, machines, wall_time())};
///     my_host host{base};           // opens its scheduler
///     front_desk desk{base, host};  // replays services' past demand
///     host.recover();               // adopts what it finds
///     base.loop.run();
class front_desk {
 public:
  /// Listens at once, and answers when the loop runs.
  front_desk(daemon_base& base, host& served);
  front_desk(const front_desk&) = delete;
  front_desk(front_desk&&) = delete;
  front_desk& operator=(const front_desk&) = delete;
  front_desk& operator=(front_desk&&) = delete;
  ~front_desk() = default;

 private:
  void answer(request& asked);
  void reload();
  [[nodiscard]] daemon_view look();
  [[nodiscard]] subscription open_metrics(std::optional<int> port);

  daemon_base& base_;
  host& host_;
  demand_sources demand_;
  subscription metrics_;
  subscription requests_;
  subscription next_trim_;
};

}  // namespace allot::runtime
