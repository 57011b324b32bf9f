#pragma once

#include "daemon/answers.hpp"
#include "daemon/balancer_feed.hpp"
#include "daemon/booking_keeper.hpp"
#include "daemon/demand_sources.hpp"
#include "daemon/lost_state.hpp"
#include "daemon/serve_config.hpp"
#include "daemon/side_work.hpp"
#include "protocol/state_folder.hpp"

namespace allot::runtime {

/// What every daemon stands on.
struct daemon_base {
  /// Locks the state folder, and opens its database.
  daemon_base(const std::optional<std::string>& state, serve_config given)
      : config{std::move(given)}, folder{state}, store{database_to_open(folder)} {
    config.check_services();
    loop.post([this] { forget_consent(folder); });
  }

  /// A reload replaces it.
  serve_config config;
  state_folder folder;
  database store;
  event_loop loop;
  side_work aside{loop};
};

/// The side of a daemon that people see, whichever its host. It answers `queue`, `status`, `usage`,
/// `why`, `demand`, `reload`, `cancel` of replicas and Prometheus, checks who may ask, and passes
/// the rest to the host.
///
///     daemon_base base{state, read_serve_config(file, machines, wall_time())};
///     my_host host{base};           // opens its scheduler
///     command_handler commands{base, host};  // replays services' past demand
///     host.recover();               // adopts what it finds
///     commands.make_bookings();     // if the host takes them
///     base.loop.run();
class command_handler {
 public:
  /// Listens at once, and answers when the loop runs.
  command_handler(daemon_base& base, host& served);
  command_handler(const command_handler&) = delete;
  command_handler& operator=(const command_handler&) = delete;

  /// Throws `input_error` for a booking that is wrong in itself.
  void make_bookings() { bookings_.start(base_.config); }

 private:
  void answer(request& asked);
  void show_queue(const request& asked);
  void show_status(const request& asked);
  void show_usage(const request& asked);
  void explain(const request& asked);
  /// Answers once the host's view is fresh.
  void show_fresh(const request& asked, const side_work::preparation& prepare);
  /// Outside JSON, the view's warnings go to the client's stderr.
  [[nodiscard]] daemon_view look_for(client& peer, bool as_json);
  void reload();
  [[nodiscard]] daemon_view look();
  [[nodiscard]] subscription open_metrics(std::optional<int> port);

  daemon_base& base_;
  host& host_;
  demand_sources demand_;
  balancer_feed balancers_;
  booking_keeper bookings_;
  subscription metrics_;
  subscription requests_;
  subscription next_trim_;
};

}  // namespace allot::runtime
