#pragma once

#include <allot/engine/detail/role_checks.hpp>
#include <boost/hana/append.hpp>
#include <boost/hana/at.hpp>
#include <boost/hana/basic_tuple.hpp>
#include <boost/hana/concat.hpp>
#include <boost/hana/filter.hpp>
#include <boost/hana/fold_left.hpp>
#include <boost/hana/integral_constant.hpp>
#include <boost/hana/tuple.hpp>
#include <boost/hana/unpack.hpp>
#include <utility>

namespace allot::detail {

namespace hana = boost::hana;

template <class Policy>
concept bundle = requires(const Policy& policy) {
  policy.parts();
};

template <class Policy, class... Others>
inline constexpr int copies_of = (0 + ... + (std::is_same_v<Policy, Others> ? 1 : 0));

/// The policies of a list, with each bundle replaced by its parts.
template <class List>
auto flattened(const List& policies) {
  return hana::fold_left(
      policies, hana::tuple<>{}, []<class Policy>(auto done, const Policy& next) {
        if constexpr (bundle<Policy>) {
          return hana::concat(std::move(done), flattened(next.parts()));
        } else {
          static_assert(
              requires { typename Policy::roles; },
              "allot: a policy states its roles, as in `using roles = allot::roles<role::gate>;`");
          return hana::append(std::move(done), next);
        }
      });
}

template <class Policy>
constexpr auto needs_of() {
  if constexpr (requires { typename Policy::needs; }) {
    return typename Policy::needs{};
  } else {
    return needs<>{};
  }
}

template <class... Policies>
auto with_needs(hana::tuple<Policies...> policies, needs<> /*none*/) {
  return policies;
}

template <class... Policies, class First, class... Rest>
auto with_needs(hana::tuple<Policies...> policies, needs<First, Rest...> /*wanted*/) {
  if constexpr (copies_of < First, Policies... >> 0) {
    return with_needs(std::move(policies), needs<Rest...>{});
  } else {
    static_assert(std::is_default_constructible_v<First>,
                  "allot: a policy needs another that has no defaults; add it to make_scheduler");
    auto longer = with_needs(hana::append(std::move(policies), First{}), needs_of<First>());
    return with_needs(std::move(longer), needs<Rest...>{});
  }
}

/// The flat list of policies that a scheduler holds: those given, then what they need.
template <class... Policies>
auto composed(const Policies&... policies) {
  const auto given = flattened(hana::make_tuple(policies...));
  return hana::fold_left(given, given, []<class Policy>(auto done, const Policy& /*next*/) {
    return with_needs(std::move(done), needs_of<Policy>());
  });
}

/// A scheduler's policies and their states, selected by role at compile time.
template <class... Policies>
class composition {
 public:
  explicit composition(const Policies&... policies) : members_{member<Policies>{policies, {}}...} {}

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
  static_assert(((copies_of<Policies, Policies...> == 1) && ...),
                "allot: a policy is listed twice, perhaps once inside a bundle");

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
    Policy policy;
    state_t<Policy> state;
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
