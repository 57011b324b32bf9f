#include "formats/job_outcome.hpp"

#include <algorithm>

#include "formats/table_text.hpp"
#include "text/text.hpp"

namespace allot::runtime {
namespace {

struct outcome_spellings {
  job_outcome outcome;
  /// How the `column_key` of a state begins. Fixed-width output cuts states short.
  std::string_view beginnings;
  /// Whole keys, such as Slurm's codes.
  std::string_view codes;
};

constexpr auto spellings = std::to_array<outcome_spellings>({
    {job_outcome::completed, "complete succe finished", "cd done pass passed ok"},
    {job_outcome::failed, "fail error outofm oom crash", ""},
    {job_outcome::cancelled, "cancel killed abort stopped revoked", "ca"},
    {job_outcome::timed_out, "timeout timedout timelimit deadline", "to dl"},
    {job_outcome::interrupted, "interrupt preempt requeue resiz nodefail bootfail evict",
     "pr rq nf lost"},
});

}  // namespace

job_outcome outcome_named(std::string_view state) {
  // A job list has a million of these.
  const auto* const own = std::ranges::find(outcome_names, state);
  if (own != outcome_names.end()) return static_cast<job_outcome>(own - outcome_names.begin());
  const std::string key = column_key(state);
  if (key.empty()) return job_outcome::unknown;
  for (const auto& [outcome, beginnings, codes] : spellings) {
    for (const std::string_view beginning : words_of(beginnings)) {
      if (key.starts_with(beginning)) return outcome;
    }
    if (is_among(key, codes)) return outcome;
  }
  return job_outcome::unknown;
}

}  // namespace allot::runtime
