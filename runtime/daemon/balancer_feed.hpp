#pragma once

#include "daemon/replica_roster.hpp"
#include "os/event_loop.hpp"

namespace allot::runtime {

/// Gives each service's `balancer_command` its list of replicas: when that changes, until it has
/// worked, and now and then, since a balancer that restarts may forget it. One call runs at a time
/// for each service, so an old list never overtakes a new one.
class balancer_feed {
 public:
  balancer_feed(event_loop& loop, const serve_config& config, host& served);
  balancer_feed(const balancer_feed&) = delete;
  balancer_feed& operator=(const balancer_feed&) = delete;
  ~balancer_feed();

  /// Makes the calls that are due.
  void update();

  /// One for each command that is failing or slow.
  [[nodiscard]] std::vector<std::string> warnings() const;

 private:
  struct balancer {
    /// Of the last call, with its list.
    std::vector<std::string> command{};
    std::optional<instant> running_since{};
    bool is_due = true;
    subscription call{};
    subscription next_call{};
    std::string trouble{};
  };

  void call(const std::string& service, const launch& what);
  void conclude(const std::string& service, const command_result& result);

  event_loop& loop_;
  const serve_config& config_;
  host& host_;
  std::map<std::string, balancer> balancers_;
};

}  // namespace allot::runtime
