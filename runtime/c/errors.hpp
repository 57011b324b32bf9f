#pragma once

#include <allot.h>

#include <allot/core/error.hpp>
#include <string_view>

/// How results leave the C interface: as memory for `allot_free`, and never as an exception.
namespace allot::runtime::c {

/// A call is turned down before it has changed anything.
struct rejection {
  status answer;
};

[[noreturn]] void reject(std::string message, error_code code = error_code::invalid);

/// The one error that is not allocated.
extern allot_error no_memory;

/// The error for the exception that is being handled.
[[nodiscard]] allot_error* current_error() noexcept;

/// The body of every function that can fail.
[[nodiscard]] allot_error* guarded(auto call) noexcept {
  try {
    call();
    return nullptr;
  } catch (...) {
    return current_error();
  }
}

/// A copy with a NUL after it, for the caller to free.
[[nodiscard]] char* hand_over(std::string_view bytes);

}  // namespace allot::runtime::c
