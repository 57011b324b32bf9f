#pragma once

#include <allot/core/ids.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace allot::detail {

/// Gives each name a dense id, in order of first use.
template <class Id>
class name_table {
 public:
  [[nodiscard]] std::optional<Id> find(std::string_view name) const {
    const auto found = ids_.find(name);
    if (found == ids_.end()) return std::nullopt;
    return static_cast<Id>(found->second);
  }

  Id intern(std::string_view name) {
    if (const auto known = find(name)) return *known;
    ids_.emplace(name, names_.size());
    names_.emplace_back(name);
    return static_cast<Id>(names_.size() - 1);
  }

  [[nodiscard]] const std::string& operator[](Id id) const { return names_[index_of(id)]; }
  [[nodiscard]] const std::vector<std::string>& names() const { return names_; }

 private:
  struct hash : std::hash<std::string_view> {
    using is_transparent = void;
  };

  std::unordered_map<std::string, std::size_t, hash, std::equal_to<>> ids_;
  std::vector<std::string> names_;
};

}  // namespace allot::detail
