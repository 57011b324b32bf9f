#pragma once

#include <allot/core/ids.hpp>
#include <allot/detail/buffer.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace allot::detail {

/// Numbers names from 0, in order of first use.
class name_index {
 public:
  name_index() { slots_.resize(8); }

  [[nodiscard]] const std::vector<std::string>& names() const { return names_; }

 protected:
  /// The name's number plus one, or 0.
  [[nodiscard]] std::uint32_t look_up(std::string_view name) const { return slots_[locate(name)]; }

  std::uint32_t add(std::string_view name);

 private:
  [[nodiscard]] std::size_t locate(std::string_view name) const;

  buffer<std::uint32_t> slots_;
  std::vector<std::string> names_;
};

/// The same, with numbers of a strong type.
template <class Id>
class name_table : public name_index {
 public:
  [[nodiscard]] std::optional<Id> find(std::string_view name) const {
    const std::uint32_t found = look_up(name);
    return found == 0 ? std::nullopt : std::optional{static_cast<Id>(found - 1)};
  }

  Id intern(std::string_view name) {
    const std::uint32_t found = look_up(name);
    return static_cast<Id>((found != 0 ? found : add(name)) - 1);
  }

  [[nodiscard]] const std::string& operator[](Id id) const { return names()[index_of(id)]; }
};

#ifdef ALLOT_DEFINITIONS
ALLOT_RARE std::uint32_t name_index::add(std::string_view name) {
  names_.emplace_back(name);
  std::size_t placed = names_.size() - 1;
  if (names_.size() * 2 > slots_.size()) {
    const std::size_t size = slots_.size() * 2;
    slots_.clear();
    slots_.resize(size);
    placed = 0;
  }
  for (; placed < names_.size(); ++placed)
    slots_[locate(names_[placed])] = static_cast<std::uint32_t>(placed + 1);
  return static_cast<std::uint32_t>(placed);
}

ALLOT_COMMON std::size_t name_index::locate(std::string_view name) const {
  const std::size_t wrap = slots_.size() - 1;
  std::size_t at = std::hash<std::string_view>{}(name)&wrap;
  while (slots_[at] != 0 && names_[slots_[at] - 1] != name) at = (at + 1) & wrap;
  return at;
}
#endif

}  // namespace allot::detail
