#include "hosts/slurm/mark.hpp"

#include <fmt/format.h>

#include "hosts/slurm/notation.hpp"
#include "text/text.hpp"

namespace allot::runtime::slurm {
namespace {

constexpr std::string_view mark_prefix = "allot: ";
constexpr std::string_view expedited_prefix = "allot: expedited; ";
constexpr std::string_view released_prefix = "allot: released;";
constexpr std::string_view interrupted_prefix = "allot: interrupted for ";

std::string_view sign_of(holder who) {
  if (who == holder::nobody) return "";
  return who == holder::owner ? "[held]" : "[held by an administrator]";
}

std::string terms_text(const own_terms& terms) {
  std::string text =
      fmt::format("time-min={} nice={} nodelist={}", terms.time_min / std::chrono::minutes{1},
                  terms.nice, joined(terms.nodes));
  if (terms.excluded) text += " exclude=" + joined(*terms.excluded);
  if (terms.limit) text += " time=" + limit_text(*terms.limit);
  if (!terms.preference.empty()) text += " prefer=" + terms.preference;
  text += fmt::format(" waited={}", terms.waited / std::chrono::seconds{1});
  if (terms.expedited) text += " expedited=1";
  if (terms.uninterrupted) text += " uninterrupted=1";
  return text;
}

}  // namespace

std::string limit_text(duration limit) {
  return limit == forever ? "UNLIMITED" : std::to_string(limit / std::chrono::minutes{1});
}

mark_kind mark_of(const job_line& line) {
  if (line.admin_comment.starts_with(released_prefix)) return mark_kind::released;
  if (line.admin_comment.starts_with(interrupted_prefix)) return mark_kind::interrupted;
  return line.admin_comment.starts_with(mark_prefix) ? mark_kind::waiting : mark_kind::none;
}

own_terms terms_of(const job_line& line) {
  const std::string& mark = line.admin_comment;
  if (!is_tied(line)) {
    return {.time_min = line.time_min,
            .nice = line.nice,
            .nodes = line.required,
            .expedited = mark.starts_with(expedited_prefix)};
  }
  own_terms terms{.time_min = std::chrono::minutes{leading_number(value_of(mark, "time-min"))},
                  .nice = leading_number(value_of(mark, "nice")),
                  .nodes = expand_hosts(value_of(mark, "nodelist")),
                  .preference = std::string{value_of(mark, "prefer")},
                  .waited = std::chrono::seconds{leading_number(value_of(mark, "waited"))},
                  .expedited = value_of(mark, "expedited") == "1",
                  .uninterrupted = value_of(mark, "uninterrupted") == "1"};
  if (mark.find(" exclude=") != std::string::npos)
    terms.excluded = expand_hosts(value_of(mark, "exclude"));
  if (const std::string_view limit = value_of(mark, "time"); !limit.empty())
    terms.limit =
        limit == limit_text(forever) ? forever : std::chrono::minutes{leading_number(limit)};
  return terms;
}

bool keeps_slurms_terms(const job_line& line) {
  return mark_of(line) == mark_kind::none || terms_of(line).uninterrupted;
}

std::string_view wait_words(cause why) {
  switch (why) {
    case cause::capacity: return "too few GPUs are free";
    case cause::fragmentation: return "the free GPUs make no block";
    case cause::claimed: return "the GPUs that would do are held for other work";
    case cause::reservation: return "GPUs are reserved for it, and have yet to clear";
    case cause::hand_over: return "GPUs are being cleared for it";
    case cause::cap: return "its account is at its cap";
    case cause::over_share: return "its account is over its share";
    case cause::resources: return "the nodes with free GPUs lack the CPUs or the memory";
    case cause::rule: return "its constraints or Slurm's limits keep it off the free GPUs";
    case cause::booking: return "the free GPUs are on nodes that a reservation has or soon needs";
    case cause::drain: return "too many GPUs are drained, down or used by other partitions";
    default: return "other jobs go first";
  }
}

std::string waiting_mark(std::string_view reason, bool expedited) {
  return std::string{expedited ? expedited_prefix : mark_prefix} + printable(reason);
}

std::string released_mark(const own_terms& terms, std::string_view warning) {
  return fmt::format("{} {}{}{}", released_prefix, warning, warning.empty() ? "" : "; ",
                     terms_text(terms));
}

std::string interrupted_mark(std::string_view cause, const own_terms& terms) {
  return fmt::format("{}{}; {}", interrupted_prefix, cause, terms_text(terms));
}

holder holder_of(const job_line& line) {
  for (const holder who : {holder::owner, holder::administrator}) {
    if (line.comment.starts_with(sign_of(who))) return who;
  }
  return holder::nobody;
}

std::string comment_for(const job_line& line, holder who) {
  return std::string{sign_of(who)} + line.comment.substr(sign_of(holder_of(line)).size());
}

}  // namespace allot::runtime::slurm
