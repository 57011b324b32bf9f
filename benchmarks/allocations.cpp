#include "allocations.hpp"

#include <cstdlib>
#include <new>

namespace {
std::size_t calls = 0;
}  // namespace

std::size_t allot::bench::allocations() { return calls; }

void* operator new(std::size_t size) {
  ++calls;
  if (void* memory = std::malloc(size)) return memory;
  throw std::bad_alloc{};
}

void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*size*/) noexcept { std::free(memory); }
