#pragma once

#include <map>
#include <string>
#include <vector>

#include "daemon/host.hpp"
#include "os/database.hpp"
#include "os/event_loop.hpp"

namespace allot::runtime {

/// Tells a host's scheduler what each service needs: from `allot demand`, a polled command or a
/// curve, whichever spoke last. Levels are stored, so a restart keeps the replicas and the
/// forecast.
class demand_sources {
 public:
  /// Replays the stored levels, each at its own time, so the scheduler must be new.
  demand_sources(event_loop& loop, database& store, const serve_config& config, host& served);

  /// Starts on the config's commands and curves, and stops those of the config before.
  void follow();

  /// Throws `input_error` for an unknown service.
  void set(const std::string& service, int gpus);

  /// In the order of the services.
  [[nodiscard]] std::vector<int> levels() const;

  /// One for each source that is failing.
  [[nodiscard]] std::vector<std::string> warnings() const;

 private:
  struct source {
    int level = 0;
    subscription command{};
    subscription next_poll{};
    subscription next_point{};
    std::string trouble{};
  };

  void poll(std::size_t which);
  void follow_curve(std::size_t which);
  void report(const std::string& service, const std::function<int()>& level);

  event_loop& loop_;
  database& store_;
  const serve_config& config_;
  host& host_;
  std::map<std::string, source> sources_;
};

}  // namespace allot::runtime
