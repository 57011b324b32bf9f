#include <unistd.h>

#include <allot/runtime/detail/program.hpp>
#include <cstdint>
#include <cstdlib>

/// The C++ library that is linked in calls `arc4random`. Taken from glibc, that alone would keep
/// the program from starting on one before 2.36.
std::uint32_t random_word() asm("arc4random");

std::uint32_t random_word() {
  std::uint32_t word = 0;
  if (::getentropy(&word, sizeof word) != 0) std::abort();
  return word;
}

int main(int count, char** arguments) { return allot::runtime::run_program(count, arguments); }
