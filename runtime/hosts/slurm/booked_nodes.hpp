#pragma once

#include "hosts/slurm/site_state.hpp"

namespace allot::runtime::slurm {

/// Keeps the scheduler's bookings in step with Slurm's reservations of whole nodes.
class booked_nodes {
 public:
  explicit booked_nodes(site_state& site) : site_{site} {}

  /// Call it once the scheduler's nodes are in step with the snapshot.
  void follow();

 private:
  [[nodiscard]] std::optional<booking> booking_for(const reservation_line& reserved);
  [[nodiscard]] bool shuts_out_its_users(const reservation_line& reserved, const booking& made);

  site_state& site_;
  /// By the reservation's name.
  std::map<std::string, booking> booked_;
  booking_id last_id_ = 0;
};

}  // namespace allot::runtime::slurm
