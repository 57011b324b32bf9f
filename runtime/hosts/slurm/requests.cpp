#include "hosts/slurm/requests.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <tuple>

#include "daemon/access.hpp"
#include "hosts/slurm/mark.hpp"
#include "text/text.hpp"

namespace allot::runtime::slurm {
namespace {

/// The one path whose last part is `name`, or that reads so with `-` for `/`; else `name` itself.
std::string budget_called(const std::string& name, const std::set<std::string>& paths) {
  // Slurm's database keeps accounts in lower case.
  const std::string wanted = lower_case(name);
  std::vector<std::string> by_last_part;
  for (const std::string& path : paths) {
    std::string plain = lower_case(path);
    if (plain == wanted) return path;
    if (plain.ends_with("/" + wanted)) by_last_part.push_back(path);
    std::ranges::replace(plain, '/', '-');
    if (plain == wanted) return path;
  }
  return by_last_part.size() == 1 ? by_last_part.front() : name;
}

/// The budgets, and all that are above them.
std::set<std::string> budget_paths(const serve_config& config) {
  std::set<std::string> paths;
  for (const std::string& name : config.budget_names()) {
    for (std::string_view path = name; !path.empty(); path = account_tree::parent_path(path)) {
      paths.emplace(path);
    }
  }
  return paths;
}

}  // namespace

const std::string& request_maker::account_for(const std::string& account, const std::string& user) {
  const auto [entry, is_new] = accounts_.try_emplace({account, user});
  std::string& found = entry->second;
  if (!is_new) return found;
  const std::set<std::string> paths = budget_paths(config_);
  if (account.empty()) return found = budget_called(user, paths);
  found = budget_called(account, paths);
  if (paths.empty() || paths.contains(found + "/" + user)) found += "/" + user;
  return found;
}

std::string request_maker::budget_for(const std::string& account) const {
  return budget_called(account, budget_paths(config_));
}

job<fields> request_maker::request_for(job_id id, const job_line& line, int node_gpus) {
  const own_terms terms = terms_of(line);
  const bool resumable = line.can_requeue && terms.time_min > duration::zero();
  const duration longest = config_.setup.options.time_slice.max_min_runtime;
  // Slurm spreads an uneven count as it likes, so each node must have room for the larger part.
  const int unit = line.exclusive ? node_gpus * line.min_nodes : line.min_nodes;
  std::optional<duration> limit = terms.limit ? terms.limit : line.limit;
  if (limit == forever) limit.reset();
  const auto nice = static_cast<double>(terms.nice);
  return {
      .id = id,
      .account = account_for(line.account, line.user),
      .user = line.user,
      .gpus = (std::max(line.gpus, 1) + unit - 1) / unit * unit,
      .nodes = line.min_nodes > 1 ? line.min_nodes : 0,
      .model = line.model,
      .priority = nice < 0 ? 1 - nice : 1 / (1 + nice),
      .min_runtime = std::min(resumable ? terms.time_min : line.limit.value_or(longest), longest),
      .resumable = resumable,
      .estimate = limit,
      .time_limit = limit};
}

std::string request_maker::objection(const job_line& line, const job<fields>& request) const {
  if (line.heterogeneous) return "allot cannot place a heterogeneous job";
  const std::size_t required = terms_of(line).nodes.size();
  if (required == 0 && counts_kinds(line.constraint))
    return "allot cannot count nodes of several kinds; give a --nodelist with that --constraint";
  if (!line.exclusive && line.gpus < line.min_nodes)
    return fmt::format("it needs {} nodes, and so at least as many GPUs", line.min_nodes);
  if (required > 0 && std::cmp_less(required, line.min_nodes)) {
    return "--nodelist must name all of a job's nodes, or none";
  }
  if (config_.options.members.empty()) return "";
  try {
    check_may_spend(find_user(line.user).value_or(identity{.name = line.user}), request.account,
                    config_.budget_names(), config_.options);
  } catch (const std::runtime_error& denied) {
    return denied.what();
  }
  return "";
}

std::string advice_against_kill(const job_record& job) {
  const limit_terms& limit = job.limit;
  const bool outlasts_limit = limit.length > duration::zero() && job.min_runtime >= limit.length;
  if (!job.can_be_killed() || outlasts_limit) return "";
  constexpr const char* to_resume =
      "a batch job that can checkpoint is requeued if it gives --time-min";
  if (limit.longest == duration::zero()) return to_resume;
  const std::string fitting = limit.effect == limit_effect::refused
                                  ? "a shorter --time"
                                  : "a --time of at most " + to_string(limit.longest);
  return fitting + ", set before it starts, lets a job run to its end; " + to_resume;
}

std::string warning_of_kill(const job_record& job) {
  if (!job.can_be_killed() || job.limit.longest == duration::zero()) return "";
  const std::string cause =
      job.limit.effect == limit_effect::refused
          ? "no cap has room for its time limit"
          : "it has no time limit of " + to_string(job.limit.longest) + " or less";
  return fmt::format("it could be ended after {}, since {}", to_string(job.min_runtime), cause);
}

bool same_request(const job<fields>& left, const job<fields>& right) {
  const auto terms = [](const job<fields>& of) {
    return std::tie(of.account, of.user, of.gpus, of.nodes, of.model, of.priority, of.min_runtime,
                    of.resumable, of.time_limit, of.cpus, of.memory_gib);
  };
  return terms(left) == terms(right);
}

}  // namespace allot::runtime::slurm
