#pragma once

#include <allot/core/explanation.hpp>
#include <allot/engine/facts.hpp>
#include <functional>
#include <string>

namespace allot::runtime {

/// The booking that is in a job's way.
struct booking_in_the_way {
  /// Empty for maintenance.
  std::string account{};
  instant from{};
  instant until{};
};

[[nodiscard]] std::optional<booking_in_the_way> booking_in_the_way_of(const explanation& details,
                                                                      const facts& view);

/// The answer to "why is this job where it is?".
struct why_report {
  std::string job{};
  instant at{};
  /// `waiting`, `running`, `borrowing` or `leaving`; or how the job ended, or `not_submitted`.
  std::string state{};
  std::string account{};
  /// Its account or its size is not the one that it was submitted with.
  bool amended = false;
  explanation details{};
  std::optional<booking_in_the_way> booked{};
  /// Where the search for its expected start was cut short.
  std::optional<instant> not_before{};
  /// The name of a job or a service.
  std::function<std::string(job_id)> name_of{};
  /// A moment as people know it, where time 0 means nothing to them.
  std::function<std::string(instant)> clock{};
};

[[nodiscard]] std::string why_text(const why_report& report);
[[nodiscard]] std::string why_json(const why_report& report);

}  // namespace allot::runtime
