#pragma once

#include <allot.h>

#include <allot/core/booking.hpp>
#include <allot/core/cluster.hpp>
#include <allot/core/past.hpp>
#include <allot/runtime/fields.hpp>
#include <span>

#include "c/errors.hpp"
#include "formats/scenario.hpp"

/// C's arguments as the library's values. These check only what C can get wrong and C++ cannot, and
/// throw a `rejection` that names the argument. The scheduler checks the rest.
namespace allot::runtime::c {

template <class Value>
[[nodiscard]] Value& required(Value* given, std::string_view name) {
  if (given == nullptr) reject(std::string{name} + " is NULL");
  return *given;
}

/// Where an answer goes. It is cleared, so that it is safe to free after an error.
template <class Value>
[[nodiscard]] Value& output(Value* given, std::string_view name) {
  return required(given, name) = {};
}

template <class Value>
[[nodiscard]] std::span<const Value> list_of(const Value* first, std::size_t count,
                                             std::string_view name) {
  return {count > 0 ? &required(first, name) : nullptr, count};
}

[[nodiscard]] std::string_view text_of(const char* given, std::string_view name);
[[nodiscard]] block block_of(const allot_slice* slices, std::size_t count);
[[nodiscard]] outcome outcome_of(std::uint32_t given);

/// Empty for 0, which is how C leaves a value out.
template <class Value>
[[nodiscard]] std::optional<Value> unless_zero(Value given) {
  return given == Value{} ? std::nullopt : std::optional{given};
}

/// Fills in all but `made.id`, in the memory that `made` has. The job's id is its first field.
void read_job(const allot_job* given, job<fields>& made);
[[nodiscard]] node node_of(const allot_node* given);
[[nodiscard]] booking booking_of(const allot_booking* given);
[[nodiscard]] found_run found_run_of(const allot_found_run* given);
[[nodiscard]] job_past past_of(const allot_past* given);
[[nodiscard]] past_use use_of(const allot_use* given);

/// The scenario, with the caller's policy: without its jobs, or with those that are given in place
/// of its own. These throw `input_error` too.
[[nodiscard]] scenario scenario_of(const allot_config* given);
[[nodiscard]] scenario replay_of(const allot_config* given, const char* jobs_csv,
                                 const char* jobs_path);

}  // namespace allot::runtime::c
