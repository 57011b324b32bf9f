#include "study/import/job_extras.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "text/table.hpp"
#include "text/text.hpp"

namespace allot::runtime {

void job_extras::read(std::size_t row, trace_job& job) {
  const auto or_none = [&](std::size_t role, const auto& amount) {
    const auto give_up = [&](const std::string& error) {
      if (unreadable& found = unreadable_[role]; found.rows++ == 0) found.first_error = error;
      return 0.0;
    };
    try {
      return amount();
    } catch (const value_error& wrong) {
      const std::size_t column = table_.cells.has(role) ? role : trace_role::gpus;
      return give_up(table_.cells.error(row, column, wrong).what());
    } catch (const input_error& wrong) {
      return give_up(wrong.what());
    }
  };
  job.cpus = or_none(trace_role::cpus, [&] { return values_.cpus(row); });
  job.memory_gib = or_none(trace_role::memory, [&] { return values_.memory_gib(row, job.cpus); });
  const std::string_view state = table_.cells.cell(row, trace_role::state);
  const auto [known, fresh] = outcomes_.try_emplace(state);
  if (fresh) known->second = outcome_named(state);
  job.outcome = known->second;
}

void job_extras::add_notes(std::vector<std::string>& notes) const {
  for (const auto& [role, found] : unreadable_) {
    notes.push_back(fmt::format("{}. That leaves {} with no {}", found.first_error,
                                so_many(found.rows, "job"), trace_roles.at(role).name));
  }
  std::vector<std::string> unknown;
  for (const auto& [state, outcome] : outcomes_) {
    if (outcome == job_outcome::unknown && !stands_for_nothing(state)) unknown.emplace_back(state);
  }
  if (unknown.empty()) return;
  std::ranges::sort(unknown);
  notes.push_back(fmt::format(
      "the states {} do not tell how a job ended, so it counts as completed", name_list(unknown)));
}

}  // namespace allot::runtime
