#include "allocations.hpp"

#include <malloc.h>

#include <cstdlib>
#include <new>

namespace {
std::size_t calls = 0;
}  // namespace

std::size_t allot::bench::allocations() { return calls; }

std::size_t allot::bench::heap_bytes() {
  const struct mallinfo2 heap = mallinfo2();
  return heap.uordblks + heap.hblkhd;
}

void* operator new(std::size_t size) {
  ++calls;
  if (void* memory = std::malloc(size)) return memory;
  throw std::bad_alloc{};
}

void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*size*/) noexcept { std::free(memory); }
