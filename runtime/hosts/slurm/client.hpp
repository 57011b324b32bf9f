#pragma once

#include <deque>
#include <map>

#include "hosts/slurm/orders.hpp"
#include "hosts/slurm/snapshot.hpp"

namespace allot::runtime::slurm {

/// Runs Slurm's commands one at a time, and never holds up the loop. Ask for one thing at a time.
class client {
 public:
  /// Hears what went wrong, in a sentence, or nothing if all went well.
  using listener = std::function<void(const std::string& trouble)>;

  /// A command is killed after `patience`.
  client(event_loop& loop, std::string partition, duration patience = std::chrono::seconds{30})
      : loop_{loop}, partition_{std::move(partition)}, patience_{patience} {}

  /// Reads all that a cycle needs, for `take`: five queries, and a few more after jobs have started
  /// or nodes have come.
  void survey(listener done);
  [[nodiscard]] snapshot take() { return std::exchange(found_, {}); }

  /// Orders that are not begun within `fresh_for` are dropped, as their snapshot has grown old.
  void carry_out(std::vector<order> orders, duration fresh_for, listener done);

  [[nodiscard]] std::int64_t queries() const { return queries_; }
  [[nodiscard]] std::int64_t changes() const { return changes_; }

 private:
  struct query {
    launch what{};
    std::function<void(const std::string& answer)> read{};
    /// Its failure only leaves something unknown.
    bool optional = false;
  };

  void next_query();
  void ask_about_cluster();
  void ask_about_allocations(bool one_by_one);
  void fill_in();
  void next_step(std::size_t step);
  void run(const launch& what, const std::function<void(const command_result&)>& done);
  void finish();

  event_loop& loop_;
  std::string partition_;
  duration patience_;
  subscription running_;
  listener done_;
  std::string trouble_;
  std::int64_t queries_ = 0;
  std::int64_t changes_ = 0;

  std::deque<query> to_ask_;
  snapshot found_;
  /// These hold until the cluster or a job's run changes, so they are asked for once.
  settings settings_;
  std::map<std::string, std::string> groups_;
  std::map<std::pair<std::uint32_t, instant>, allocation> allocations_;
  instant settings_read_at_{};

  std::deque<order> to_do_;
  instant stale_at_{};
};

}  // namespace allot::runtime::slurm
