#pragma once

#include "hosts/slurm/surveyor.hpp"

namespace allot::runtime::slurm {

/// Runs Slurm's commands one at a time, and never holds up the loop. Ask for one thing at a time.
class client {
 public:
  /// Hears what went wrong, in a sentence, or nothing if all went well.
  using listener = std::function<void(const std::string& trouble)>;

  client(event_loop& loop, std::string partition, duration patience = std::chrono::seconds{30})
      : loop_{loop}, surveyor_{std::move(partition)}, patience_{patience} {}

  /// Reads all that a cycle needs, for `take`.
  void survey(listener done);
  [[nodiscard]] snapshot take() { return surveyor_.take(); }

  /// Orders that are not begun within `fresh_for` are dropped, as their snapshot has grown old.
  void carry_out(std::vector<order> orders, duration fresh_for, listener done);

  [[nodiscard]] std::int64_t queries() const { return queries_; }
  [[nodiscard]] std::int64_t changes() const { return changes_; }

 private:
  void next_query();
  void next_step(std::size_t step);
  void run(const launch& what, bool is_optional,
           const std::function<void(const command_result&)>& done);
  void finish();

  event_loop& loop_;
  surveyor surveyor_;
  duration patience_;
  subscription running_;
  listener done_;
  std::string trouble_;
  std::int64_t queries_ = 0;
  std::int64_t changes_ = 0;
  std::deque<order> to_do_;
  instant stale_at_{};
};

/// These wait for Slurm, for when there is nobody else to serve. The first throws `input_error` if
/// the partition has no GPUs, and `bad_answer`. The second returns its last trouble.
[[nodiscard]] snapshot look_at(const std::string& partition);
std::string carry_out_all(std::vector<order> orders);

}  // namespace allot::runtime::slurm
