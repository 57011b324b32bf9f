#include <algorithm>

#include "hosts/slurm/notation.hpp"
#include "hosts/slurm/orders.hpp"
#include "hosts/slurm/task.hpp"
#include "hosts/slurm/tracked_job.hpp"

namespace allot::runtime::slurm {
namespace {

using job_lines = std::vector<const job_line*>;

bool is_over(const job_line* line) { return line->stage == stage::ended && !awaits_requeue(*line); }
bool went_well(const job_line* line) { return is_over(line) && line->state == "COMPLETED"; }

/// The records of `41`, `41_7` or `41_*`. For `aftercorr`, only the task with this `index`.
job_lines named_jobs(std::string_view label, std::optional<std::uint32_t> index,
                     const job_table& jobs) {
  const auto array = static_cast<std::uint32_t>(leading_number(label));
  job_id first = id_of_label(label).value_or(array);
  job_id end = first + 1;
  if (label.ends_with("_*")) {
    first = task_id(array, index.value_or(0));
    end = index ? first + 1 : task_id(array + 1, 0);
  }
  job_lines found;
  for (auto next = jobs.lower_bound(first); next != jobs.end() && next->first < end; ++next) {
    if (next->second.line == nullptr) continue;
    found.push_back(next->second.line);
    // One that has not started settles every kind of dependency.
    if (next->second.is_at(stage::pending)) break;
  }
  return found;
}

bool is_first_of_its_name(const job_line& line, const job_table& jobs) {
  return std::ranges::none_of(jobs, [&](const auto& entry) {
    const job_line* other = entry.second.line;
    return other != nullptr && other != &line && other->name == line.name &&
           other->user == line.user && !is_over(other) &&
           (other->stage != stage::pending || other->number < line.number);
  });
}

enum class outlook { met, open, lost };

/// A term reads like `afterok:41_7(unfulfilled)` or `after:41+10(unfulfilled)`.
outlook outlook_of(std::string_view term, job_id id, const job_table& jobs, instant now) {
  const auto so = [](bool met, bool lost = false) {
    return met ? outlook::met : lost ? outlook::lost : outlook::open;
  };
  if (term.ends_with("(failed)")) return outlook::lost;
  term = term.substr(0, term.find('('));
  if (term == "singleton") return so(is_first_of_its_name(*jobs.at(id).line, jobs));

  const std::vector<std::string_view> parts = split(term, ":");
  if (parts.size() != 2 || parts[1].empty()) return outlook::open;
  const std::string_view kind = parts[0];
  const std::vector<std::string_view> target = split(parts[1], "+");
  const job_lines named =
      named_jobs(target[0], kind == "aftercorr" ? task_index(id) : std::nullopt, jobs);
  const auto all = [&](auto test) { return !named.empty() && std::ranges::all_of(named, test); };
  if (kind == "afterany") return so(all(is_over));
  if (kind == "afterok" || kind == "aftercorr") return so(all(went_well), all(is_over));
  if (kind == "afternotok") return so(all(is_over) && !all(went_well), all(is_over));
  const std::chrono::minutes delay{target.size() > 1 ? leading_number(target[1]) : 0};
  return so(kind == "after" && all([&](const job_line* line) {
              return line->stage != stage::pending && line->start + delay <= now;
            }));
}

}  // namespace

std::string unmet_dependency(job_id id, const job_table& jobs, instant now) {
  const std::string& text = jobs.at(id).line->dependency;
  const bool any_will_do = text.find('?') != std::string::npos;
  std::optional<std::pair<outlook, std::string_view>> decisive;
  for (const std::string_view term : split(text, any_will_do ? "?" : ",")) {
    const outlook next = outlook_of(term, id, jobs, now);
    if (!decisive || (any_will_do ? next < decisive->first : next > decisive->first))
      decisive = {next, term.substr(0, term.find('('))};
  }
  if (!decisive || decisive->first == outlook::met) return "";
  const std::string term{decisive->second};
  if (decisive->first == outlook::open) return "it waits for a dependency, " + term;
  return "its dependency " + term +
         " can never be met, as that job ended otherwise; cancel it, or clear that with scontrol "
         "update Dependency=";
}

}  // namespace allot::runtime::slurm
