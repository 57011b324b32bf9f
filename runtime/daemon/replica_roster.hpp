#pragma once

#include <map>

#include "daemon/host.hpp"
#include "daemon/replica_health.hpp"
#include "os/database.hpp"

namespace allot::runtime {

/// A replica of one of the config's services, as its host sees it. No two that live have the same
/// port.
struct replica_sight {
  std::string service{};
  std::uint32_t number = 0;
  int port = 0;
  std::string machine{};
  /// When it should have loaded; `never` until it has started.
  instant warm_at = never;
  replica_health health{};
  bool is_leaving = false;
};

/// Such as `chat.3`.
[[nodiscard]] std::string replica_label(const std::string& service, std::uint32_t number);

/// What each replica was launched with, whether it serves, and whether requests can reach it. It
/// tells the scheduler which are ready and which are outdated, and makes the balancers' lists.
///
/// It runs no command and reads no clock. A host calls `launching` before each launch, `review`
/// before the scheduler decides, and `take_off` before each notice.
class replica_roster {
 public:
  replica_roster(const serve_config& config, database& store);

  void launching(const std::string& service, std::uint32_t number, int port);
  /// `live` are all that have started and not ended. Returns when to call it again at the latest.
  instant review(instant now, any_scheduler& scheduler, const std::vector<replica_sight>& live);

  /// Whether the replica may have its notice now. If not, ask again after each review: it waits for
  /// its balancer for at most half of the `grace` that it had at the first call.
  [[nodiscard]] bool take_off(instant now, const replica_sight& replica, duration grace);

  /// Its host then gives it notice. Throws `storage_error`.
  void cancel(int port, const std::string& by);
  [[nodiscard]] bool is_cancelled(int port) const;
  [[nodiscard]] bool is_outdated(int port) const;
  /// An outdated replica keeps the path that went with its command.
  [[nodiscard]] const std::string& health_path(const std::string& service, int port) const;

  /// Fills in its state, user and port, and adds to its note.
  void describe(instant now, const replica_sight& replica, job_entry& entry) const;
  /// One for each roll-out, with what it waits for.
  [[nodiscard]] std::vector<std::string> warnings() const;

  /// The `MACHINE:PORT` of each replica that should get requests. Empty while that is not known.
  [[nodiscard]] std::optional<std::vector<std::string>> list_of(const std::string& service) const;
  /// That list is on its way to the balancer.
  void list_sent(const std::string& service);
  /// The balancer has it, and `busy` still have requests. Returns whether a notice waits for those.
  bool list_taken(const std::string& service, const std::vector<std::string>& busy);
  /// The balancer may have any part of it.
  void list_refused(const std::string& service);
  /// Called whenever a list may have changed.
  std::function<void()> on_change = [] {};

 private:
  /// Stored as numbers. A replica is `ready` when another may go in its favour.
  enum class progress { loading, serves, ready };
  /// Whether its balancer sends it requests.
  enum class listing { off, perhaps, on, draining };

  struct record {
    std::string service{};
    std::uint32_t number = 0;
    /// What it was launched with.
    std::string program{};
    std::string user{};
    std::string health{};
    progress reached = progress::loading;
    bool is_rolling = false;
    std::string cancelled_by{};

    // A restart forgets the rest.
    std::string address{};
    listing listed = listing::perhaps;
    bool is_in_last_list = false;
    bool answers = false;
    /// No earlier daemon left a record of it, and it has yet to be checked.
    bool is_unknown = false;
    bool is_leaving = false;
    instant notice_by = never;
    bool told_ready = false;
    bool told_outdated = false;
  };

  [[nodiscard]] const service_program& program_of(const std::string& service) const;
  [[nodiscard]] bool has_balancer(const std::string& service) const;
  [[nodiscard]] record current(const std::string& service, std::uint32_t number) const;
  [[nodiscard]] record& record_of(const replica_sight& replica);
  [[nodiscard]] run_id id_of(const record& one) const;
  [[nodiscard]] bool belongs_on_list(const record& one) const;
  [[nodiscard]] std::string roll_out_words(const std::string& service) const;
  [[nodiscard]] instant follow(instant now, const replica_sight& replica, record& one);
  void report(instant now, any_scheduler& scheduler, int port, record& one);
  void save();
  void try_to_save();

  const serve_config& config_;
  database& store_;
  /// By port.
  std::map<int, record> records_;
  bool has_reviewed_ = false;
  bool is_unsaved_ = false;
};

}  // namespace allot::runtime
