#pragma once

#include <cstddef>
#include <type_traits>

#include "topology/driver_library.hpp"

namespace allot::test {

/// Whether two arguments are passed alike and, where they point at data, at as much of it.
template <class Ours, class Theirs>
constexpr bool passed_alike() {
  if constexpr (std::is_pointer_v<Ours> && std::is_pointer_v<Theirs>) {
    using our_data = std::remove_pointer_t<Ours>;
    using their_data = std::remove_pointer_t<Theirs>;
    if constexpr (requires { sizeof(their_data); }) return passed_alike<our_data, their_data>();
    return true;  // A handle.
  } else {
    return std::is_pointer_v<Ours> == std::is_pointer_v<Theirs> && sizeof(Ours) == sizeof(Theirs);
  }
}

template <class Ours, class Theirs>
inline constexpr bool called_alike = false;

template <class... Ours, class Status, class... Theirs>
inline constexpr bool called_alike<runtime::driver_call<Ours...>, Status(Theirs...)> =
    passed_alike<int, Status>() && (passed_alike<Ours, Theirs>() && ...);

}  // namespace allot::test

#define SAME_CALL(name) \
  static_assert(allot::test::called_alike<decltype(library::name), decltype(::name)>)

#define SAME_FIELD(ours, our_field, theirs, their_field)                      \
  static_assert(offsetof(ours, our_field) == offsetof(theirs, their_field) && \
                sizeof(ours::our_field) == sizeof(theirs::their_field))
