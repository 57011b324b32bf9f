#pragma once

#include <allot/engine/bundle.hpp>
#include <allot/engine/detail/role_checks.hpp>
#include <boost/hana/at.hpp>
#include <boost/hana/filter.hpp>
#include <boost/hana/integral_constant.hpp>
#include <boost/hana/tuple.hpp>
#include <utility>

namespace allot::detail {

namespace hana = boost::hana;

template <class Policy, class... Others>
inline constexpr int copies_of = (0 + ... + (std::is_same_v<Policy, Others> ? 1 : 0));

// The list of a scheduler's policies is worked out from types alone. Copying policies from tuple to
// tuple would cost more to compile than the engine does.

template <class... Policies>
struct type_list {
  template <class... More>
  type_list<Policies..., More...> operator+(type_list<More...>) const;
};

template <class Part>
concept has_parts = requires(const Part& part) {
  part.parts();
};

template <class Part>
struct opened {
  static_assert(
      requires { typename Part::roles; },
      "allot: a policy states its roles, as in `using roles = allot::roles<role::gate>;`");
  using type = type_list<Part>;
};

template <class... Parts>
struct opened<bundle<Parts...>> {
  using type = decltype((type_list<>{} + ... + typename opened<Parts>::type{}));
};

template <has_parts Part>
struct opened<Part> : opened<decltype(std::declval<const Part&>().parts())> {};

/// The policies within `Parts`, with each bundle replaced by its own.
template <class... Parts>
using flattened = typename opened<bundle<Parts...>>::type;

template <class Policy>
constexpr auto needs_of() {
  if constexpr (requires { typename Policy::needs; }) {
    return typename Policy::needs{};
  } else {
    return needs<>{};
  }
}

/// Adds each wanted policy that the list lacks, followed by what that needs.
template <class... Policies, class... Wanted>
constexpr auto operator|(type_list<Policies...> list, needs<Wanted...> /*wanted*/) {
  return (list | ... | std::type_identity<Wanted>{});
}

template <class... Policies, class Wanted>
constexpr auto operator|(type_list<Policies...> list, std::type_identity<Wanted> /*wanted*/) {
  if constexpr (0 < copies_of<Wanted, Policies...>) {
    return list;
  } else {
    static_assert(std::is_default_constructible_v<Wanted>,
                  "allot: a policy needs another that has no defaults; add it to make_scheduler");
    return type_list<Policies..., Wanted>{} | needs_of<Wanted>();
  }
}

/// Those given, then what they need.
template <class... Given>
constexpr auto with_needs(type_list<Given...> given) {
  return (given | ... | needs_of<Given>());
}

template <class... Policies>
constexpr bool all_differ(type_list<Policies...> /*list*/) {
  return ((copies_of<Policies, Policies...> == 1) && ...);
}

/// Calls `visit` on each policy within `part`, in order.
template <class Part, class Visit>
void each_policy(const Part& part, const Visit& visit) {
  if constexpr (has_parts<Part>) {
    detail::each_policy(part.parts(), visit);
  } else if constexpr (requires { typename Part::roles; }) {
    visit(part);
  } else {
    part.unpack([&](const auto&... parts) { (detail::each_policy(parts, visit), ...); });
  }
}

/// Holds a policy's options between being found in a bundle and being copied to a scheduler.
template <class Policy>
struct slot {
  std::optional<Policy> given;

  [[nodiscard]] const Policy& or_default() {
    if constexpr (std::is_default_constructible_v<Policy>) {
      if (!given) given.emplace();
    }
    return *given;
  }
};

/// A scheduler's policies and their states, selected by role at compile time.
template <class... Policies>
class composition {
 public:
  [[gnu::cold]] explicit composition(const Policies&... policies) : members_{policies...} {}

  template <class Role>
  static constexpr std::size_t count = (std::size_t{0} + ... + (plays<Policies, Role> ? 1 : 0));

  template <class Role>
  static constexpr bool has = count<Role> > 0;

  template <class Policy>
  static constexpr bool holds = copies_of<Policy, Policies...> > 0;

  template <class Role>
  static constexpr bool only_shapes = ((!plays<Policies, Role> ||
                                        reads_only_shapes<Policies>)&&...);

  static_assert(count<role::planner> <= 1, "allot: a scheduler has at most one planner");

  /// Calls `ask` on each policy that plays `Role`, in order, until it returns true.
  template <class Role, class Ask>
  bool any(Ask ask) const {
    return hana::unpack(players<Role>(),
                        [&](auto... at) { return (ask(hana::at(members_, at).policy) || ...); });
  }

  template <class Role, class Tell>
  void each(Tell tell) const {
    hana::unpack(players<Role>(), [&](auto... at) { (tell(hana::at(members_, at).policy), ...); });
  }

  /// One answer from each policy that plays `Role`.
  template <class Role, class Answer, class Ask>
  [[nodiscard]] std::array<Answer, count<Role>> answers(Ask ask) const {
    return hana::unpack(players<Role>(), [&](auto... at) {
      return std::array<Answer, count<Role>>{ask(hana::at(members_, at).policy)...};
    });
  }

  template <class Policy>
  struct member {
    [[gnu::cold]] explicit member(Policy given) : policy{std::move(given)} {}

    Policy policy;
    state_t<Policy> state{};
  };

  template <class Policy>
  [[nodiscard]] member<Policy>& get() {
    return hana::at_c<position<Policy>()>(members_);
  }

  template <class Policy>
  [[nodiscard]] const member<Policy>& get() const {
    return hana::at_c<position<Policy>()>(members_);
  }

 private:
  template <class Policy>
  static constexpr std::size_t position() {
    static_assert(holds<Policy>,
                  "allot: this policy is not in the scheduler; list it in `using needs = ...`");
    std::size_t at = 0;
    static_cast<void>(((std::is_same_v<Policy, Policies> || (++at, false)) || ...));
    return at;
  }

  template <class Role, std::size_t... At>
  static constexpr auto players(std::index_sequence<At...> /*all*/) {
    return hana::filter(hana::tuple<hana::size_t<At>...>{}, [](auto at) {
      return hana::bool_c<std::array<bool, sizeof...(At)>{plays<Policies, Role>...}[at]>;
    });
  }

  template <class Role>
  static constexpr auto players() {
    return decltype(players<Role>(std::index_sequence_for<Policies...>{})){};
  }

  hana::basic_tuple<member<Policies>...> members_;
};

}  // namespace allot::detail
