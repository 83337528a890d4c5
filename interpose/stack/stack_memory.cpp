#include "interpose/stack/stack_memory.h"

#include "interpose/loader/linking.h"

extern "C" void* __libc_stack_end;

namespace leakline::stack {

[[gnu::noinline]] bool StackMemory::extend_to(uintptr_t sp) {
  constexpr uintptr_t kLargestGap = uintptr_t{64} << 20;
  if (own_.end == 0) {
    // glibc puts every other thread's descriptor at the top of its stack.
    const uintptr_t thread = arch::thread_pointer();
    const uintptr_t top =
        thread == loader::landmarks.main_thread ? address_of(__libc_stack_end) : thread;
    own_ = {page_of(top), page_of(top) + arch::kPage};
    if (own_.contains(sp)) return true;
  }
  if (sp <= hole_ || own_.begin - sp > kLargestGap) return false;
  // Probes from sp upwards, since a probe just below the main thread's stack would make it grow.
  for (uintptr_t page = page_of(sp); page < own_.begin; page += arch::kPage) {
    if (!sys::is_readable(page)) {
      hole_ = page;
      return false;
    }
  }
  own_.begin = page_of(sp);
  return true;
}

[[gnu::noinline]] bool StackMemory::probe(uintptr_t address) {
  if (page_of(address) == probed_page_ && probed_page_ != 0) return true;
  if (!sys::is_readable(address)) return false;
  probed_page_ = page_of(address);
  return true;
}

}  // namespace leakline::stack
