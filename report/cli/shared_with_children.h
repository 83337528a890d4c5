#pragma once

#include <sys/mman.h>

#include <memory>

namespace leakline::cli {

// A value in shared memory, so that a child that is forked later sees the same value and no copy.
template <class Value>
std::shared_ptr<Value> share_with_children() {
  void* page =
      mmap(nullptr, sizeof(Value), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (page == MAP_FAILED) throw std::bad_alloc();
  return {new (page) Value(), [](Value* value) { munmap(value, sizeof *value); }};
}

}  // namespace leakline::cli
