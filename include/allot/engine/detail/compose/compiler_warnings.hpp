#pragma once

/// Makes the compiler warn. These stay warnings under -Werror, so that a program which compiled
/// goes on compiling, and they show where allot is installed as a system header.

#define ALLOT_UNHEARD_EVENT                                                                      \
  "a policy has an `observe` for an event that its role::observer does not list, so that never " \
  "runs"
#define ALLOT_UNUSED_SHARES \
  "`budgets` has no `fair_share` to rank its accounts, so its caps hold but its shares do nothing"

#pragma GCC diagnostic push
#ifdef __clang__
#pragma clang diagnostic ignored "-Wgcc-compat"
#pragma clang diagnostic warning "-Wuser-defined-warnings"
#define ALLOT_WARN(text) __attribute__((diagnose_if(true, "allot: " text, "warning")))
#else
#pragma GCC diagnostic warning "-Wdeprecated-declarations"
#define ALLOT_WARN(text) [[deprecated("allot: " text)]]
// A line marker ends a system header, and only in one does -pedantic let it pass.
#pragma GCC system_header
// clang-format off
# 24 __FILE__
// clang-format on
#endif

namespace allot::detail {

template <class Policy>
ALLOT_WARN(ALLOT_UNHEARD_EVENT)
void unheard_event() {}

template <class Engine>
ALLOT_WARN(ALLOT_UNUSED_SHARES)
void unused_shares() {}

template <class Policy, bool Applies>
void warn_of_unheard_event() {
  if constexpr (Applies) unheard_event<Policy>();
}

template <class Engine, bool Applies>
void warn_of_unused_shares() {
  if constexpr (Applies) unused_shares<Engine>();
}

}  // namespace allot::detail

#pragma GCC diagnostic pop
#undef ALLOT_WARN
