#include "daemon/booking_refusal.hpp"

#include <fmt/core.h>

#include "daemon/words.hpp"
#include "text/text.hpp"

namespace allot::runtime {
namespace {

/// The first whole second from `from` on that breaks no promise, if the policies admit it too.
std::optional<instant> working_start(const any_scheduler& scheduler, instant now, booking wanted,
                                     instant from) {
  wanted.at = from;
  wanted.at =
      std::chrono::ceil<std::chrono::seconds>(scheduler.earliest_for(now, wanted).value_or(from));
  return scheduler.copy()->book(now, wanted) ? std::optional{wanted.at} : std::nullopt;
}

/// `earliest_for` knows nothing of caps, which have room again as use leaves their window. So this
/// looks ever further ahead, and then bisects.
std::optional<instant> earliest_start(const any_scheduler& scheduler, instant now,
                                      const booking& wanted) {
  using std::chrono::seconds;
  const auto start_after = [&](seconds delay) {
    return working_start(scheduler, now, wanted, wanted.at + delay);
  };
  seconds fails{-1};
  seconds works{0};
  for (; !start_after(works); works = 2 * works + seconds{1}) {
    if (works > std::chrono::years{10}) return std::nullopt;
    fails = works;
  }
  while (works - fails > seconds{1}) {
    const seconds middle = (fails + works) / 2;
    (start_after(middle) ? works : fails) = middle;
  }
  return start_after(works);
}

}  // namespace

std::string refusal_reason(const any_scheduler& scheduler, instant now, const booking& asked,
                           const status& answer, std::span<const listed_booking> listed) {
  // The library gives that time as a duration, which here would count from 1970.
  const std::string cause = answer.message.substr(0, answer.message.find("; the earliest time"));
  std::string reason = with_names(cause, "booking", [&](std::uint64_t id) -> std::string {
    if (id == asked.id) return "the booking";
    for (const listed_booking& other : listed) {
      if (other.wanted.id == id) return fmt::format("the booking on line {}", other.line);
    }
    return "another booking";
  });
  if (answer.code != error_code::refused) return reason;
  const std::optional<instant> earliest = earliest_start(scheduler, now, asked);
  return reason + (earliest ? "; the earliest time that works is " + config_time(*earliest)
                            : "; no later time works either");
}

}  // namespace allot::runtime
