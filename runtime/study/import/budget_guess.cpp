#include <fmt/core.h>

#include <allot/parts/account_tree.hpp>
#include <cmath>
#include <unordered_map>

#include "study/import/imported.hpp"
#include "text/text.hpp"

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

using gpu_hours_by_account = std::unordered_map<std::string_view, double>;

gpu_hours_by_account use_of(const trace& found) {
  gpu_hours_by_account used;
  for (const trace_job& job : found.jobs) used[job.account] += job.gpu_hours();
  return used;
}

/// Only a leaf can have jobs. False if all were in one already.
bool move_off_inner_accounts(trace& found, const gpu_hours_by_account& used) {
  std::unordered_map<std::string_view, std::string_view> moves;
  for (const auto& [account, gpu_hours] : used) {
    for (std::string_view path = account; !(path = account_tree::parent_path(path)).empty();) {
      if (!used.contains(path) || moves.contains(path)) continue;
      moves[path] = found.keep(fmt::format("{}/{}", path, own_leaf));
    }
  }
  if (moves.empty()) return false;
  for (trace_job& job : found.jobs) {
    if (const auto move = moves.find(job.account); move != moves.end()) job.account = move->second;
  }
  return true;
}

}  // namespace

budget_guess guess_budgets(trace& found, const std::optional<slurm_shares>& shares) {
  if (shares) move_to_slurm_paths(found, *shares);
  gpu_hours_by_account used = use_of(found);
  while (move_off_inner_accounts(found, used)) used = use_of(found);
  double total = 0;
  budget_guess guess{.from_sshare = shares.has_value()};
  for (const auto& [leaf, gpu_hours] : used) {
    if (const status named = account_tree::check(leaf); !named) {
      throw input_error{found.table.cells.file(), 0, named.message};
    }
    total += gpu_hours;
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
