#pragma once

#include <dlfcn.h>

#include <array>
#include <cstring>
#include <string>

#include "topology/surveys.hpp"

namespace allot::runtime {

/// Loads a library for the rest of the process's life. Throws `probe_error`.
[[nodiscard]] inline void* open_driver_library(const char* file) {
  void* library = dlopen(file, RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) throw probe_error{dlerror()};  // NOLINT(concurrency-mt-unsafe)
  return library;
}

/// What a call gives if the driver is too old to have it. No driver uses this status.
inline constexpr int call_missing = -1;

/// A function of a driver library that returns a status, where 0 is success.
template <class... Arguments>
class driver_call {
 public:
  driver_call(void* library, const char* name)
      : function_{reinterpret_cast<int (*)(Arguments...)>(dlsym(library, name))} {}

  int operator()(Arguments... arguments) const {
    return function_ != nullptr ? function_(arguments...) : call_missing;
  }

 private:
  int (*function_)(Arguments...);
};

/// Room for any name, UUID or version that a driver writes.
inline constexpr unsigned driver_text_size = 96;
using driver_text = std::array<char, driver_text_size>;

template <std::size_t Size>
[[nodiscard]] std::string text_in(const std::array<char, Size>& buffer) {
  return {buffer.data(), strnlen(buffer.data(), Size)};
}

}  // namespace allot::runtime
