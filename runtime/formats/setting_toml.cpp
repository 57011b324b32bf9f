#include <fmt/core.h>

#include <allot/detail/text.hpp>

#include "formats/config_toml.hpp"
#include "text/input_error.hpp"
#include "text/text.hpp"

namespace allot::runtime {
namespace {

/// Numbers, flags and quoted text are read as TOML, and all else as text without its quotes.
void assign_setting(toml::table& section, std::string_view key, const std::string& value) {
  section.insert_or_assign(key, value);
  try {
    toml::table parsed = parse_toml_text("value = " + value);
    toml::node& read = *parsed.get("value");
    if (parsed.size() == 1 && (read.is_number() || read.is_boolean() || read.is_string())) {
      section.insert_or_assign(key, std::move(read));
    }
  } catch (const toml::parse_error&) {
    // It stays text.
  }
}

/// Takes the section's name or position off the front of `key`. An only section needs neither.
toml::table& listed_section(toml::array* list, std::string_view name, std::string_view& key) {
  if (list == nullptr || !list->is_array_of_tables()) {
    throw input_error{fmt::format("the scenario has no [[{}]]", name)};
  }
  const std::size_t dot = key.rfind('.');
  if (dot == std::string_view::npos) {
    if (list->size() == 1) return *list->front().as_table();
    throw input_error{fmt::format("the scenario has {} [[{}]]; say which, as in {}.0.{}",
                                  list->size(), name, name, key)};
  }
  const std::string_view which = key.substr(0, dot);
  key.remove_prefix(dot + 1);
  for (toml::node& section : *list) {
    if ((*section.as_table())["name"].value<std::string_view>() == which)
      return *section.as_table();
  }
  for (std::size_t at = 0; at < list->size(); ++at) {
    if (std::to_string(at) == which) return *(*list)[at].as_table();
  }
  throw input_error{fmt::format("no [[{}]] has the name or the position {}; positions are 0 to {}",
                                name, in_quotes(which), list->size() - 1)};
}

/// An account's name may hold dots, and a misspelt one must not become a new budget.
void set_budget(toml::table& budgets, std::string_view key, const std::string& value) {
  const std::size_t dot = budgets.contains(key) ? std::string_view::npos : key.rfind('.');
  const std::string_view account = key.substr(0, dot);
  toml::node* budget = budgets.get(account);
  if (budget == nullptr) {
    std::vector<std::string_view> names;
    for (const auto& line : budgets) names.push_back(line.first.str());
    throw input_error{in_quotes(key) + " is not under [budgets]" +
                      detail::did_you_mean(key, names)};
  }
  if (!budget->is_table()) {
    toml::table details;
    details.insert("share", *budget);
    budget = &budgets.insert_or_assign(account, std::move(details)).first->second;
  }
  assign_setting(*budget->as_table(), account == key ? "share" : key.substr(dot + 1), value);
}

}  // namespace

void apply_setting(const setting& given, toml::table& document) {
  std::string_view key = given.key;
  if (key.find('.') == std::string_view::npos) {
    if (key == "until") return assign_setting(document, key, given.value);
    throw input_error{"name the key's section too, as in time_slice.max_min_runtime"};
  }
  const std::string_view name = detail::take_until(key, '.');
  if (is_among(name, "nodes services events bookings changes")) {
    toml::table& section = listed_section(document[name].as_array(), name, key);
    return assign_setting(section, key, given.value);
  }
  toml::table* section = document.insert(name, toml::table{}).first->second.as_table();
  if (section == nullptr) throw input_error{in_quotes(name) + " is not a section"};
  if (name == "budgets") return set_budget(*section, key, given.value);
  assign_setting(*section, key, given.value);
}

}  // namespace allot::runtime
