#pragma once

#include <allot/engine/bundle.hpp>
#include <allot/engine/detail/compose/role_checks.hpp>
#include <allot/engine/detail/compose/shortcuts.hpp>
#include <utility>

namespace allot::detail {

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

template <class Policy>
struct option {
  const Policy& given;
};

/// The options of the policies that were given. Any other has its defaults.
template <class... Given>
struct options : option<Given>... {
  template <class Policy>
  [[nodiscard]] decltype(auto) of() const {
    if constexpr (copies_of < Policy, Given... >> 0) {
      return static_cast<const option<Policy>&>(*this).given;
    } else {
      return Policy{};
    }
  }
};

/// Calls `use` with the policies within the first `Unseen` parts, after those that follow them.
template <std::size_t Unseen, class Use, class... Seen>
auto open_bundles(const Use& use, const Seen&... seen) {
  return use(seen...);
}

template <std::size_t Unseen, class Use, class Part, class... Rest>
requires(Unseen > 0) auto open_bundles(const Use& use, const Part& part, const Rest&... rest) {
  if constexpr (has_parts<Part>) {
    return detail::open_bundles<Unseen>(use, part.parts(), rest...);
  } else if constexpr (requires { typename Part::roles; }) {
    return detail::open_bundles<Unseen - 1>(use, rest..., part);
  } else {
    return part.unpack([&](const auto&... inner) {
      return detail::open_bundles<Unseen - 1 + sizeof...(inner)>(use, inner..., rest...);
    });
  }
}

template <class Policy>
struct member {
  Policy policy;
  state_t<Policy> state{};
};

template <class Role, class... Policies>
struct players_of {
  using type =
      decltype((type_list<>{} + ... +
                std::conditional_t<plays<Policies, Role>, type_list<Policies>, type_list<>>{}));
};

/// A scheduler's policies and their states, selected by role at compile time.
template <class... Policies>
class composition {
 public:
  explicit composition(const Policies&... policies) : members_{{policies}...} {}

  template <class Role>
  static constexpr std::size_t count = (std::size_t{0} + ... + (plays<Policies, Role> ? 1 : 0));

  template <class Role>
  static constexpr bool has = count<Role> > 0;

  template <class Policy>
  static constexpr bool holds = copies_of<Policy, Policies...> > 0;

  template <class Role>
  static constexpr bool only_shapes = ((!plays<Policies, Role> ||
                                        reads_only_shapes<Policies>)&&...);

  template <class Role>
  static constexpr bool only_spans = ((!plays<Policies, Role> ||
                                       reads_terms_as_span<Policies>)&&...);

  static constexpr bool displaces_only_by_rank =
      ((!plays<Policies, role::displacement> || displaces_by_rank<Policies>)&&...);

  /// Whether a search may stop at the likeliest victims, and at the likeliest nodes.
  static constexpr bool takes_cheapest =
      ((!plays<Policies, role::victim_ordering> || prefers_cheapest<Policies>)&&...);
  static constexpr bool takes_tightest =
      ((!plays<Policies, role::placer> || prefers_tightest<Policies>)&&...);

  static_assert(count<role::planner> <= 1, "allot: a scheduler has at most one planner");

  /// Calls `ask` on each policy that plays `Role`, in order, until it returns true.
  template <class Role, class Ask>
  bool any(Ask ask) const {
    return any_of(players<Role>{}, ask);
  }

  template <class Role, class Tell>
  void each(Tell tell) const {
    each_of(players<Role>{}, tell);
  }

  /// One answer from each policy that plays `Role`.
  template <class Role, class Answer, class Ask>
  [[nodiscard]] std::array<Answer, count<Role>> answers(Ask ask) const {
    return answers_of<Answer>(players<Role>{}, ask);
  }

  template <class Policy>
  [[nodiscard]] member<Policy>& get() {
    return const_cast<member<Policy>&>(std::as_const(*this).template get<Policy>());
  }

  template <class Policy>
  [[nodiscard]] const member<Policy>& get() const {
    static_assert(holds<Policy>,
                  "allot: this policy is not in the scheduler; list it in `using needs = ...`");
    return members_;
  }

 private:
  template <class Role>
  using players = typename players_of<Role, Policies...>::type;

  template <class... Players>
  bool any_of(type_list<Players...> /*list*/, auto& ask) const {
    return (ask(get<Players>().policy) || ...);
  }

  template <class... Players>
  void each_of(type_list<Players...> /*list*/, auto& tell) const {
    (tell(get<Players>().policy), ...);
  }

  template <class Answer, class... Players>
  std::array<Answer, sizeof...(Players)> answers_of(type_list<Players...> /*list*/,
                                                    auto& ask) const {
    return {ask(get<Players>().policy)...};
  }

  struct members : member<Policies>... {
  } members_;
};

}  // namespace allot::detail
