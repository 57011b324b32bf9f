#pragma once

#include <allot/core/explanation.hpp>
#include <allot/detail/text.hpp>
#include <allot/engine/detail/state/booking_table.hpp>
#include <allot/parts/account_tree.hpp>
#include <string>

/// An explanation in words.
namespace allot::detail {

/// On a live clock, milliseconds are noise.
inline std::string roughly(duration length) {
  return to_string(
      length < std::chrono::seconds{1} ? length : std::chrono::round<std::chrono::seconds>(length));
}

inline std::string refusal_text(const refusal& refused, const account_tree& accounts, instant now) {
  std::string text{refused.rule.empty() ? "a gate refuses it" : refused.rule};
  if (refused.account != account_id::root) text += " for " + quote(accounts.name(refused.account));
  if (refused.needed != 0 || refused.limit != 0) {
    text += ": it would come to " + number(refused.needed) + ", and the limit is " +
            number(refused.limit);
  }
  if (refused.retry_at != never && refused.retry_at > now)
    text += "; it is asked again in " + roughly(refused.retry_at - now);
  return text;
}

inline std::string booking_text(const booking_record& booking, const job_record& job,
                                const account_tree& accounts, instant now) {
  const std::string owner =
      booking.account ? quote(accounts.name(*booking.account)) : "maintenance";
  const std::string ends = roughly(booking.until - now);
  if (is_open_to(booking, job.account, accounts)) {
    return join({"it does not fit inside the booking for ", owner,
                 ", in size or in time, or an earlier job waits for room there. That ends in ",
                 ends});
  }
  return join(
      {job.has_claim() ? "its GPUs are booked for " : "the free GPUs that would do are booked for ",
       owner,
       booking.begun ? join({", for ", ends, " more"})
                     : join({" in ", roughly(booking.from - now),
                             ", before it is sure to be gone, and are free again in ", ends})});
}

inline std::string wait_text(const explanation& answer) {
  if (answer.fits_nowhere) {
    return answer.why == cause::rule
               ? "filters leave it no node, or too few, even of those that are busy"
               : "no nodes are left that have the CPUs and memory for it";
  }
  const std::string needs = "it needs " + counted(answer.gpus, "GPU");
  const std::string free = std::to_string(answer.free_gpus) + " free";
  const std::string short_by = std::to_string(answer.shortfall);
  switch (answer.why) {
    case cause::reservation:
      return "it has reserved " + counted(answer.gpus, "GPU") + ", with " + short_by +
             " yet to clear";
    case cause::hand_over: return "its GPUs are being released for it, with " + short_by + " to go";
    case cause::queue_order: return "it would fit, but other work goes first";
    case cause::claimed: return "the free GPUs that would do are held for other work";
    case cause::fragmentation:
      return needs + " in one block, and the " + free + " are scattered or of another model";
    case cause::drain: return needs + ", and too many are drained or failed to make such a block";
    case cause::resources:
      return needs + ", and the nodes that have them free lack the CPUs or the memory";
    case cause::held: return "it is held";
    case cause::rule: return "a filter keeps it off the free GPUs that would do";
    default: return needs + ", with " + free;
  }
}

inline std::string summary(const explanation& answer, const account_tree& accounts, instant now,
                           const std::string& booking) {
  const std::string refused = answer.refused ? refusal_text(*answer.refused, accounts, now) : "";
  std::string text;
  switch (answer.state) {
    case job_state::leaving: return "It has notice: " + notice_text(answer.why) + ".";
    case job_state::borrowing:
      text = "It runs unfunded on borrowed GPUs, and keeps its turn: " +
             (answer.refused ? refused : "other work has claimed them for later") + ".";
      break;
    case job_state::running:
      if (!answer.protected_until) {
        text = "It runs unprotected, until its GPUs are needed.";
      } else if (*answer.protected_until == never) {
        text = "It runs to its end.";
      } else {
        text = "It runs, protected for " + roughly(*answer.protected_until - now) + " more.";
      }
      break;
    case job_state::waiting:
      text = booking.empty() ? wait_text(answer) : booking;
      text = "It waits: " + (answer.refused ? refused : text) + ".";
      if (answer.jobs_ahead > 0) text += " It is behind " + counted(answer.jobs_ahead, "job") + ".";
      break;
  }
  if (answer.interrupted) {
    text += " It was interrupted " + roughly(now - answer.interrupted->at) +
            " ago: " + notice_text(answer.interrupted->why) + ".";
  }
  return text;
}

}  // namespace allot::detail
