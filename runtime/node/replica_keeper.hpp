#pragma once

#include <map>

#include "node/run_keeper.hpp"

namespace allot::runtime {

/// Runs services' replicas, and checks their health. The scheduler says how many there are, so one
/// that ends is replaced by its next decision.
class replica_keeper final : public run_owner {
 public:
  explicit replica_keeper(node_parts& parts) : parts_{parts} {}

  /// Throws `input_error` unless every service can be run.
  static void check(const serve_config& config);

  [[nodiscard]] run_plan plan(run_id name, stored_run& row) override;
  void began(live_run& run) override;
  [[nodiscard]] std::optional<run_id> adopt(live_run& run, const found_run& found) override;
  [[nodiscard]] outcome ended(const live_run& run, const run_report& report) override;

  [[nodiscard]] std::vector<job_entry> entries() const;
  [[nodiscard]] std::vector<std::string> warnings() const;

  /// Hands over the log of `chat.3`, or of the newest replica of `chat`.
  void send_log(const request& asked);

 private:
  struct replica {
    live_run* run = nullptr;
    /// When it should have loaded.
    instant warm_at{};
    bool has_answered = false;
    int misses = 0;
    subscription check{};
    std::vector<std::shared_ptr<client>> readers{};
  };

  /// Replicas of one service that have failed in a row.
  struct failures {
    int count = 0;
    std::string last{};
  };

  [[nodiscard]] std::optional<std::size_t> place_of(const std::string& service) const;
  [[nodiscard]] duration restart_delay(const std::string& service) const;
  [[nodiscard]] std::string state_of(const replica& one) const;
  void check_health(replica& one);
  void judge(replica& one, bool healthy);

  node_parts& parts_;
  std::map<std::int64_t, replica> replicas_;
  std::map<std::string, failures> failures_;
};

}  // namespace allot::runtime
