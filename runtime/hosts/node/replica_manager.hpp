#pragma once

#include <map>

#include "daemon/replica_roster.hpp"
#include "hosts/node/run_manager.hpp"

namespace allot::runtime {

/// Runs services' replicas, and checks their health. The scheduler says how many there are, so one
/// that ends is replaced by its next decision.
class replica_manager final : public run_owner {
 public:
  explicit replica_manager(node_state& node) : node_{node} {}

  [[nodiscard]] run_plan plan(run_id name, stored_run& row) override;
  void began(live_run& run) override;
  [[nodiscard]] std::optional<run_id> adopt(live_run& run, const found_run& found) override;
  void give_notice(live_run& run, std::string_view why, instant until) override;
  [[nodiscard]] outcome ended(const live_run& run, const run_report& report) override;

  [[nodiscard]] replica_roster& roster() { return roster_; }
  /// Brings the roster up to date, and gives the notices that have waited for a balancer.
  void review();
  /// A service may have a `health` path now.
  void reloaded();

  [[nodiscard]] std::vector<job_entry> entries() const;
  [[nodiscard]] std::optional<job_entry> ended_entry(const std::string& service,
                                                     std::optional<std::int64_t> number) const;
  [[nodiscard]] std::vector<std::string> warnings() const;

  /// Hands over the log of `chat.3`, or of the newest replica of `chat`.
  void send_log(const request& asked);

 private:
  struct replica {
    live_run* run = nullptr;
    /// When it should have loaded.
    instant warm_at{};
    replica_health health{};
    subscription check{};
    waiting_clients readers{};
    /// Once it is to leave: why, and by when. Its notice may have yet to be given.
    std::string notice{};
    instant deadline = never;

    [[nodiscard]] bool is_leaving() const { return run->has_notice || deadline != never; }
    [[nodiscard]] replica_sight sight() const;
  };

  /// Replicas of one service that have failed in a row.
  struct failures {
    int count = 0;
    std::string last{};
  };

  [[nodiscard]] const service_program& program_of(const stored_run& row) const;
  [[nodiscard]] duration restart_delay(const std::string& service) const;
  [[nodiscard]] job_entry entry_of(const stored_run& row) const;
  bool try_notice(replica& one);
  void count_as_sound(const replica& one);
  void check_health(replica& one);
  void judge(replica& one, bool healthy);

  node_state& node_;
  const serve_config& config_ = node_.base.config;
  replica_roster roster_{config_, node_.base.store};
  subscription next_review_;
  std::map<std::int64_t, replica> replicas_;
  std::map<std::string, failures> failures_;
};

}  // namespace allot::runtime
