#include "formats/changes_toml.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <allot/engine/detail/events/check_request.hpp>
#include <array>
#include <unordered_map>

#include "text/text.hpp"

namespace allot::runtime {
namespace {

struct action_syntax {
  std::string_view name;
  /// Those beside `at`, `job` and `action`. It needs at least one, if there are any.
  std::string_view keys;
};

/// In the order of `sim::job_action`.
constexpr std::array<action_syntax, 4> action_syntaxes{{
    {"amend", "priority account gpus nodes model min_runtime time_limit cpus memory_gib"},
    {"hold", ""},
    {"release", ""},
    {"extend", "min_runtime time_limit"},
}};

void set_field(fields& data, std::string_view name, std::string text) {
  std::erase_if(data.values, [name](const auto& field) { return field.first == name; });
  data.values.emplace_back(name, std::move(text));
}

/// The terms that a change gives.
struct new_terms {
  std::optional<double> priority{};
  std::optional<std::string> account{};
  std::optional<int> gpus{};
  std::optional<int> nodes{};
  std::optional<std::string> model{};
  std::optional<duration> min_runtime{};
  std::optional<duration> time_limit{};
  std::optional<double> cpus{};
  std::optional<double> memory_gib{};

  /// A user's policy finds the last three among the fields too, where the job list has put them.
  void operator()(job<fields>& request) const {
    request.priority = priority.value_or(request.priority);
    request.account = account.value_or(request.account);
    request.gpus = gpus.value_or(request.gpus);
    request.nodes = nodes.value_or(request.nodes);
    request.model = model.value_or(request.model);
    if (min_runtime) request.min_runtime = min_runtime;
    if (time_limit) request.time_limit = time_limit;
    request.cpus = cpus.value_or(request.cpus);
    request.memory_gib = memory_gib.value_or(request.memory_gib);
    if (time_limit) set_field(request.data, "time_limit", fmt::to_string(to_seconds(*time_limit)));
    if (cpus) set_field(request.data, "cpus", fmt::to_string(*cpus));
    if (memory_gib) set_field(request.data, "memory_gib", fmt::to_string(*memory_gib));
  }
};

new_terms read_new_terms(toml_section& section) {
  new_terms terms;
  section.read("priority", terms.priority);
  section.read("account", terms.account);
  section.read("gpus", terms.gpus);
  section.read("nodes", terms.nodes);
  section.read("model", terms.model);
  section.read("min_runtime", terms.min_runtime);
  section.read("time_limit", terms.time_limit);
  section.read("cpus", terms.cpus);
  section.read("memory_gib", terms.memory_gib);
  return terms;
}

/// Job lists often number their jobs, so the id needs no quotes.
std::string read_job_name(toml_section& section) {
  const toml::node* given = section.find("job");
  if (given != nullptr && given->is_integer()) return std::to_string(given->ref<std::int64_t>());
  std::string name;
  section.read("job", name);
  return name;
}

void check_keys_of(const action_syntax& syntax, const toml_section& section) {
  bool has_terms = false;
  for (const auto& [key, value] : section.table()) {
    if (is_among(key.str(), "at job action")) continue;
    has_terms = true;
    if (is_among(key.str(), syntax.keys)) continue;
    throw section.error(key.str(), fmt::format("{} takes no {}; amend a waiting job to change that",
                                               syntax.name, key.str()));
  }
  if (has_terms || syntax.keys.empty()) return;
  throw section.error("action", fmt::format("{} needs at least one of {}", syntax.name,
                                            fmt::join(words_of(syntax.keys), ", ")));
}

/// Terms that no job could have are bad input. All else is for the scheduler to refuse.
void check_new_terms(const new_terms& terms, const toml_section& section) {
  job<fields> any_job{.gpus = std::max(terms.nodes.value_or(1), 1)};
  terms(any_job);
  if (const status checked = detail::check_request(any_job); !checked) {
    throw input_error{section.file(), section.line(), checked.message};
  }
}

}  // namespace

listed_change read_change(toml_section section, duration longest_min_runtime) {
  job_change change;
  section.read("at", change.at);
  std::string job = read_job_name(section);
  std::vector<std::string_view> names;
  std::ranges::transform(action_syntaxes, std::back_inserter(names), &action_syntax::name);
  const std::size_t action = section.choice("action", names).value_or(0);
  new_terms terms = read_new_terms(section);
  section.finish({"at", "job", "action"});
  check_keys_of(action_syntaxes.at(action), section);
  check_new_terms(terms, section);

  if (terms.min_runtime > longest_min_runtime) terms.min_runtime = longest_min_runtime;
  change.action = static_cast<sim::job_action>(action);
  change.longer = {.min_runtime = terms.min_runtime, .time_limit = terms.time_limit};
  change.edit = std::move(terms);
  return {std::move(change), std::move(job), std::move(section)};
}

std::vector<job_change> match_changes(std::span<const listed_change> listed,
                                      std::span<const task> jobs) {
  if (listed.empty()) return {};
  std::unordered_map<std::string_view, std::size_t> position_of(jobs.size());
  for (std::size_t at = 0; at < jobs.size(); ++at) position_of.emplace(jobs[at].name, at);
  std::vector<job_change> changes;
  for (const listed_change& next : listed) {
    const auto found = position_of.find(next.job);
    if (found == position_of.end()) {
      std::vector<std::string_view> names;
      for (const task& job : jobs) names.emplace_back(job.name);
      throw next.section.error("job", "the job list has no job " + in_quotes(next.job) +
                                          detail::did_you_mean(next.job, names));
    }
    changes.emplace_back(next.change).job = found->second;
  }
  return changes;
}

std::string_view action_name(sim::job_action action) {
  return action_syntaxes.at(static_cast<std::size_t>(action)).name;
}

}  // namespace allot::runtime
