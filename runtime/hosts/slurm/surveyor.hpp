#pragma once

#include <deque>
#include <map>

#include "hosts/slurm/orders.hpp"
#include "hosts/slurm/snapshot.hpp"

namespace allot::runtime::slurm {

struct query {
  launch what{};
  /// Throws `bad_answer`. It may add further queries.
  std::function<void(const std::string& answer)> read{};
  /// Its failure only leaves something unknown.
  bool optional = false;
};

/// Knows what to ask Slurm for a snapshot, and keeps what need not be asked each time.
class surveyor {
 public:
  explicit surveyor(std::string partition) : partition_{std::move(partition)} {}

  /// After `begin`, run and read each `next` until there is none, and then `take`.
  void begin();
  [[nodiscard]] std::optional<query> next();
  [[nodiscard]] snapshot take();

  /// How long Slurm took over the answer that is about to be read.
  void took(duration time) { last_took_ = time; }
  /// Slurm may have been upgraded or reconfigured, so the next survey starts from its version.
  void failed() { settings_read_at_ = {}; }

 private:
  struct throttle {
    int most = 0;
    instant read_at{};
  };

  void ask_about_settings();
  void ask_about_jobs();
  void ask_about_throttles();
  [[nodiscard]] partition_line own_partition() const;
  void ask_about_groups();
  void ask_about_rules();
  void ask_about_allocations(bool one_by_one);

  std::string partition_;
  std::deque<query> to_ask_;
  snapshot found_;
  duration last_took_{};

  dialect speaks_;
  settings settings_;
  instant settings_read_at_{};
  site_rules rules_;
  bool has_rules_ = false;
  bool traits_due_ = false;
  instant limits_due_at_{};
  std::map<std::string, std::string> groups_;
  bool has_blocks_ = false;
  std::map<std::uint32_t, throttle> throttles_;
  std::map<std::pair<std::uint32_t, instant>, allocation> allocations_;
};

}  // namespace allot::runtime::slurm
