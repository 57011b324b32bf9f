#include "c/errors.hpp"

#include <utf8/checked.h>

#include <cstdlib>
#include <new>

#include "text/input_error.hpp"

namespace allot::runtime::c {
namespace {

static_assert(ALLOT_INVALID == static_cast<int>(error_code::invalid) &&
              ALLOT_REFUSED == static_cast<int>(error_code::refused));

/// An error whose message follows it, so that one `free` serves.
allot_error* make_error(std::uint32_t code, std::string_view message) {
  std::string bytes(sizeof(allot_error), '\0');
  // A path can be any bytes.
  utf8::replace_invalid(message.begin(), message.end(), std::back_inserter(bytes));
  char* const whole = hand_over(bytes);
  return new (whole) allot_error{code, whole + sizeof(allot_error)};
}

}  // namespace

allot_error no_memory{ALLOT_NO_MEMORY, "out of memory"};

void reject(std::string message, error_code code) { throw rejection{{code, std::move(message)}}; }

allot_error* current_error() noexcept try {
  try {
    throw;
  } catch (const rejection& wrong) {
    return make_error(static_cast<std::uint32_t>(wrong.answer.code), wrong.answer.message);
  } catch (const input_error& wrong) {
    return make_error(ALLOT_BAD_CONFIG, wrong.what());
  } catch (const config_error& wrong) {
    return make_error(ALLOT_BAD_CONFIG, wrong.what());
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception& wrong) {
    return make_error(ALLOT_INTERNAL, wrong.what());
  } catch (...) {
    return make_error(ALLOT_INTERNAL, "a policy threw something that is no std::exception");
  }
} catch (...) {
  return &no_memory;
}

char* hand_over(std::string_view bytes) {
  auto* const copy = static_cast<char*>(std::malloc(bytes.size() + 1));
  if (copy == nullptr) throw std::bad_alloc{};
  copy[bytes.copy(copy, bytes.size())] = '\0';
  return copy;
}

}  // namespace allot::runtime::c
