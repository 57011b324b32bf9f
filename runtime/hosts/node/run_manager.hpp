#pragma once

#include <list>

#include "hosts/node/live_run.hpp"
#include "hosts/node/node_state.hpp"

namespace allot::runtime {

/// What a launch needs of the run's owner.
struct run_plan {
  run_order order{};
  /// Stdin, stdout and stderr. Where there are none, the output goes to the log.
  std::array<descriptor, 3> streams{};
  descriptor log{};
};

/// Jobs and services: those that say what a run is, and what its end means.
class run_owner {
 public:
  virtual ~run_owner() = default;

  /// Also fills in whose the row is. Throws `std::runtime_error` if it cannot be launched now.
  [[nodiscard]] virtual run_plan plan(run_id name, stored_run& row) = 0;
  /// When the run reaches its time limit, if it has one.
  [[nodiscard]] virtual std::optional<instant> limit_at(const stored_run& /*row*/) const {
    return std::nullopt;
  }
  /// It is about to be launched, or was found alive.
  virtual void began(live_run& run) = 0;
  /// Offers the scheduler a run that was found alive, and returns its name if that worked.
  [[nodiscard]] virtual std::optional<run_id> adopt(live_run& run, const found_run& found) = 0;
  /// For a run that has been launched, and must have gone by `until`.
  virtual void give_notice(live_run& run, std::string_view why, instant until) {
    run.give_notice(why, until - wall_time());
  }
  /// A report that is started but not ended is of a run that was lost.
  [[nodiscard]] virtual outcome ended(const live_run& run, const run_report& report) = 0;
};

/// Launches runs, gives them notice, sees them end, and finds them again after a restart.
///
/// A start is on the disk before its supervisor has the order, and the supervisor's report says
/// whether the program began. So, wherever a daemon dies, no job is lost or run twice.
class run_manager {
 public:
  run_manager(node_state& node, run_owner& jobs, run_owner& services);

  /// Rebuilds the scheduler's ledger and its runs from the store.
  void recover();

  [[nodiscard]] const std::list<std::shared_ptr<live_run>>& all() const { return runs_; }
  [[nodiscard]] live_run* find(run_id name) const;

  /// Holds the GPUs of a `start`, until `launch` or `abandon`.
  std::weak_ptr<live_run> accept(const decision& start);
  void launch(live_run& run);
  /// Ends a run that has not been launched. It keeps its turn.
  void abandon(live_run& run);

  void fund(const decision& funding);
  void give_notice(const decision& notice);

  /// Set for a moment after a launch has failed, when another would fail too.
  [[nodiscard]] const std::string& trouble() const { return trouble_; }
  void back_off(const std::string& why);

 private:
  [[nodiscard]] run_owner& owner_of(const live_run& run) const;
  [[nodiscard]] std::string files_of(const stored_run& row) const;
  [[nodiscard]] int unused_port() const;
  [[nodiscard]] run_plan prepare(live_run& run);
  void send_order(live_run& run, const run_plan& plan, const std::string& trouble);
  void adopt(live_run& run, const run_report& report);
  void ensure_deputy(live_run& run, const run_report& report);
  void watch(live_run& run);
  void supervisor_gone(live_run& run);
  void conclude(live_run& run, const run_report& report, instant end);
  void charge(const stored_run& row, instant end) const;

  node_state& node_;
  run_owner& jobs_;
  run_owner& services_;
  std::string folder_;
  std::string boot_;
  launcher launcher_;
  std::list<std::shared_ptr<live_run>> runs_;
  std::string trouble_;
  std::string last_trouble_;
  subscription retry_;
};

}  // namespace allot::runtime
