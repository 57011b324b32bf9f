#include "formats/tres.hpp"

#include <algorithm>
#include <allot/detail/text.hpp>

#include "formats/values.hpp"
#include "text/input_error.hpp"
#include "text/text.hpp"

namespace allot::runtime {
namespace {

constexpr int most_of_a_resource = 1'000'000;

/// Takes `gpu` off the front of an item, and leaves `gpumem` and the like alone.
bool take_gpu_name(std::string_view& item) {
  if (item.starts_with("gres/") || item.starts_with("gres:")) item.remove_prefix(5);
  // Some versions print the number that they make of the name.
  for (const std::string_view name : {"gpu", "7696487"}) {
    if (!item.starts_with(name)) continue;
    item.remove_prefix(name.size());
    return item.empty() || item[0] == ':' || item[0] == '=';
  }
  return false;
}

}  // namespace

int resource_count(std::string_view text) {
  const double count =
      text.ends_with('K')
          ? parse_number(text.substr(0, text.size() - 1), decimal_mark::point) * 1024
          : parse_count(text);
  if (count < 0 || count > most_of_a_resource) {
    throw value_error{in_quotes(text) + " is not from 0 to a million"};
  }
  return static_cast<int>(count);
}

std::string_view tres_amount(std::string_view list, std::string_view resource) {
  while (!list.empty()) {
    std::string_view item = detail::take_until(list, ',');
    if (detail::take_until(item, '=') == resource) return item;
  }
  return {};
}

gpu_resources read_tres(std::string_view list) {
  gpu_resources found;
  int untyped = 0;
  int typed = 0;
  while (!list.empty()) {
    std::string_view item = trimmed(detail::take_until(list, ','));
    if (item.starts_with("node=")) found.nodes = resource_count(item.substr(5));
    if (const std::string_view whole = item; !take_gpu_name(item)) {
      if (whole.starts_with("gres/") && !whole.ends_with("=0")) {
        found.other_gres = whole.substr(0, whole.find('='));
      }
      continue;
    }
    item = item.substr(0, item.find('('));
    const std::size_t last = item.find_last_of(":=");
    const bool counted =
        !item.empty() &&
        (item[last] == '=' || item.find_first_not_of("0123456789K", last + 1) == std::string::npos);
    const std::string_view type = counted ? item.substr(0, last) : item;
    int& total = type.empty() ? untyped : typed;
    total += counted ? resource_count(item.substr(last + 1)) : 1;
    if (total > most_of_a_resource) throw value_error{"it lists over a million GPUs"};
    if (found.type.empty() && !type.empty()) found.type = type.substr(1);
  }
  found.gpus = std::max(untyped, typed);
  return found;
}

}  // namespace allot::runtime
