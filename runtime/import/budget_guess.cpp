#include "import/budget_guess.hpp"

#include <fmt/core.h>

#include <allot/parts/account_tree.hpp>
#include <cmath>
#include <unordered_map>

namespace allot::runtime {
namespace {

void move_to_slurm_paths(trace& found, const slurm_shares& shares) {
  std::map<std::pair<std::string_view, std::string_view>, std::string_view> paths;
  std::set<std::string> unlisted;
  for (trace_job& job : found.jobs) {
    const auto [known, fresh] = paths.try_emplace({job.account, job.user}, job.account);
    if (fresh) {
      if (std::optional<std::string> path = shares.path_of(job.account, job.user)) {
        known->second = found.keep(*std::move(path));
      } else {
        unlisted.emplace(job.account);
      }
    }
    job.account = known->second;
  }
  if (unlisted.empty()) return;
  found.table.notes.push_back(
      fmt::format("the shares do not list {}; each gets the least weight at the top level",
                  name_list(std::vector<std::string>{unlisted.begin(), unlisted.end()})));
}

/// Only a leaf can have jobs.
void move_to_leaves(trace& found) {
  std::unordered_map<std::string_view, std::string_view> leaves;
  for (const trace_job& job : found.jobs) leaves.try_emplace(job.account, job.account);
  for (bool moved = true; std::exchange(moved, false);) {
    std::set<std::string_view> inner;
    for (const auto& [account, leaf] : leaves) {
      for (std::string_view path = leaf; !path.empty();) {
        inner.insert(path = account_tree::parent_path(path));
      }
    }
    for (auto& [account, leaf] : leaves) {
      if (!inner.contains(leaf)) continue;
      leaf = found.keep(fmt::format("{}/{}", leaf, own_leaf));
      moved = true;
    }
  }
  for (trace_job& job : found.jobs) job.account = leaves[job.account];
}

}  // namespace

budget_guess guess_budgets(trace& found, const std::optional<slurm_shares>& shares) {
  if (shares) move_to_slurm_paths(found, *shares);
  move_to_leaves(found);
  std::unordered_map<std::string_view, double> used;
  double total = 0;
  for (const trace_job& job : found.jobs) {
    used[job.account] += job.gpu_hours();
    total += job.gpu_hours();
  }
  budget_guess guess{.from_sshare = shares.has_value()};
  for (const auto& [leaf, gpu_hours] : used) {
    if (const status named = account_tree::check(leaf); !named) {
      throw input_error{found.table.cells.file(), 0, named.message};
    }
    for (std::string_view path = leaf; !path.empty(); path = account_tree::parent_path(path)) {
      guess.weights[std::string{path}] += gpu_hours;
    }
  }
  for (auto& [path, weight] : guess.weights) {
    weight = shares ? shares->weight(path) : std::max(1.0, std::round(weight / total * 1e4)) / 100;
  }
  return guess;
}

}  // namespace allot::runtime
