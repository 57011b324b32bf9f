#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>

namespace allot::runtime {

/// The leaf for the jobs of an account that also has accounts below it.
inline constexpr std::string_view own_leaf = "_own";

/// Slurm's tree of accounts and users, from the output of `sshare`, as paths with weights.
class slurm_shares {
 public:
  /// Throws `input_error`, which calls the text `file`.
  slurm_shares(std::string_view text, const std::string& file);

  /// Where a job belongs: under its user if the account divides its share by user. Empty for an
  /// account that is not listed.
  [[nodiscard]] std::optional<std::string> path_of(std::string_view account,
                                                   std::string_view user) const;

  /// Among its siblings. A path that is not listed gets the least that one of them has.
  [[nodiscard]] double weight(std::string_view path) const;

 private:
  void add(const std::string& path, double weight);

  std::map<std::string, std::string, std::less<>> account_paths_;
  std::set<std::string, std::less<>> divided_by_user_;
  std::map<std::string, double, std::less<>> weights_;
  std::map<std::string, double, std::less<>> least_below_;
};

}  // namespace allot::runtime
