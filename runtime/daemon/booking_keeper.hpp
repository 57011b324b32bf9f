#pragma once

#include <string>
#include <vector>

#include "daemon/host.hpp"
#include "os/database.hpp"

namespace allot::runtime {

/// Keeps a scheduler's bookings as the config lists them. Those that were granted are stored, so
/// that after a restart they hold as facts, and only new ones can be refused.
class booking_keeper {
 public:
  booking_keeper(database& store, host& served);

  /// Waiting jobs need the daemon, so it goes on without a new booking that would break a promise
  /// or a cap. Throws `input_error` for one that is wrong in itself.
  void start(const serve_config& config);

  /// Gives the scheduler the options and the bookings of `next` together, since a booking may need
  /// a new budget. Throws `input_error`, `config_error` or `storage_error`, and then changes
  /// nothing.
  void reconfigure(const serve_config& next);

  /// One for each booking that `start` went without, until it would be over.
  [[nodiscard]] std::vector<std::string> warnings() const;

 private:
  struct refused_booking {
    instant until{};
    std::string warning{};
  };

  /// Those of the config that are not over. One that is held keeps its id, and others get new ones.
  [[nodiscard]] std::vector<listed_booking> wanted_by(const serve_config& config, instant now);
  [[nodiscard]] bool is_held(const listed_booking& listed) const;
  /// Throws `input_error` at the first refusal, and leaves the scheduler changed in part.
  void apply(any_scheduler& scheduler, instant now, const serve_config& next,
             const std::vector<listed_booking>& wanted) const;
  void store(const std::vector<listed_booking>& granted);
  void hold(const std::vector<listed_booking>& granted);

  database& store_;
  host& host_;
  std::vector<booking> held_;
  std::vector<refused_booking> refused_;
  booking_id last_id_ = 0;
};

}  // namespace allot::runtime
