#pragma once

#include <allot/detail/linkage.hpp>
#include <cstddef>
#include <cstdint>
#include <type_traits>

namespace allot {

/// The host's name for a job: any number below `first_service_id`.
using job_id = std::uint64_t;

/// Runs of services carry job ids from here up, in the order that the services were listed.
inline constexpr job_id first_service_id = job_id{1} << 63;

/// The place of a service in that order.
[[nodiscard]] constexpr std::size_t service_number(job_id id) { return id - first_service_id; }

/// One attempt at a job, counted from 1. Events about a run quote this.
struct run_id {
  job_id job = 0;
  std::uint32_t attempt = 0;

  friend bool operator==(const run_id&, const run_id&) = default;
};

/// The host's name for a booking.
using booking_id = std::uint64_t;

/// A node's position in the cluster, from 0.
using node_id = std::uint32_t;

/// Dense numbers that a scheduler gives to names.
enum class account_id : std::uint32_t { root = 0 };
enum class user_id : std::uint32_t {};

/// The array position behind a dense id or handle.
template <class Id>
requires std::is_enum_v<Id>
[[nodiscard]] constexpr std::size_t index_of(Id id) { return static_cast<std::size_t>(id); }

}  // namespace allot
