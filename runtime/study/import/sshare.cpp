#include "study/import/sshare.hpp"

#include <allot/parts/account_tree.hpp>
#include <vector>

#include "study/import/trace.hpp"
#include "text/text.hpp"

namespace allot::runtime {
namespace {

constexpr std::array<column_role, 3> share_roles{
    {{"account", {}, "account"}, {"user", {}, "user"}, {"shares", {}, "rawshares"}}};

std::string path_below(const std::string& parent, std::string_view name) {
  return (parent.empty() ? "" : parent + "/") + account_path(name);
}

/// Empty for `parent`, which takes no share of its own.
std::optional<double> raw_shares(std::string_view text, const record_reader& reader) {
  if (lower_case(text) == "parent") return std::nullopt;
  try {
    const double weight = parse_number(text, decimal_mark::point);
    if (weight >= 0 && weight <= 1e12) return weight;
  } catch (const value_error&) {
    // The message below covers this too.
  }
  throw reader.error("RawShares: " + in_quotes(text) + " is neither a count nor \"parent\"");
}

}  // namespace

slurm_shares::slurm_shares(std::string_view text, const std::string& file) {
  const table_text table = find_mapped_table(text, file, share_roles, {});
  const column_map map{table, share_roles, {}};
  if (!map.has(0) || !map.has(2)) {
    throw table.error("the columns Account and RawShares are needed; export it with: sshare -a -P");
  }
  // Each account that the next row may lie below, with its indentation.
  std::vector<std::pair<std::size_t, std::string>> above;
  for (record_reader reader = table.rows(); table.next_row(reader);) {
    const auto field = [&](std::size_t role) {
      return map[role].position < reader.fields().size() ? reader.fields()[map[role].position] : "";
    };
    table.check_width(reader);
    const std::string account = account_path(field(0));
    const std::string_view user = trimmed(field(1));
    const bool is_root = account == "root" && user.empty();
    const std::optional<double> weight =
        is_root ? std::nullopt : raw_shares(trimmed(field(2)), reader);
    std::string path;
    if (user.empty()) {
      const std::size_t indentation = field(0).find_first_not_of(' ');
      while (!above.empty() && above.back().first >= indentation) above.pop_back();
      path = above.empty() ? "" : above.back().second;
      if (weight) path = path_below(path, account);
      above.emplace_back(indentation, path);
      account_paths_.emplace(account, path);
    } else {
      // sshare -U lists no accounts.
      const std::string& parent = account_paths_.try_emplace(account, account).first->second;
      path = path_below(parent, user);
      if (weight) divided_by_user_.insert(account);
    }
    if (!weight) continue;
    if (const status named = account_tree::check(path); !named) throw reader.error(named.message);
    add(path, *weight);
  }
  if (weights_.empty()) throw table.error("there are no shares below the header");
}

void slurm_shares::add(const std::string& path, double weight) {
  weights_.emplace(path, weight);
  if (weight == 0) return;
  double& least = least_below_.emplace(account_tree::parent_path(path), weight).first->second;
  least = std::min(least, weight);
}

std::optional<std::string> slurm_shares::path_of(std::string_view account,
                                                 std::string_view user) const {
  const auto found = account_paths_.find(account);
  if (found == account_paths_.end()) return std::nullopt;
  const bool by_user = divided_by_user_.contains(account) && !user.empty();
  if (!by_user && !found->second.empty()) return found->second;
  return path_below(found->second, by_user ? user : own_leaf);
}

double slurm_shares::weight(std::string_view path) const {
  if (const auto listed = weights_.find(path); listed != weights_.end()) return listed->second;
  const auto least = least_below_.find(account_tree::parent_path(path));
  return least == least_below_.end() ? 1 : least->second;
}

}  // namespace allot::runtime
