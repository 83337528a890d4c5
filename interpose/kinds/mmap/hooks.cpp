#include <sys/mman.h>

#include <cstdarg>

#include "interpose/kinds/mmap/mappings.h"
#include "interpose/loader/linking.h"

namespace leakline {
namespace {

using mappings::pages_at;

void* mapped(void* address, size_t bytes, int protection, int flags, int fd, CallSite caller) {
  if (address == MAP_FAILED && errno == ENOMEM)
    record_refusal(Kind::mmap, Limit::memory, bytes, caller);
  if (address == MAP_FAILED) return address;
  mappings::mapped(pages_at(address, bytes), protection, (flags & MAP_ANONYMOUS) != 0 ? -1 : fd,
                   caller);
  return address;
}

}  // namespace

LEAKLINE_EXPORT void* mmap(void* hint, size_t bytes, int protection, int flags, int fd,
                           off_t offset) noexcept {
  return mapped(REAL(mmap)(hint, bytes, protection, flags, fd, offset), bytes, protection, flags,
                fd, arch::caller());
}

LEAKLINE_EXPORT void* mmap64(void* hint, size_t bytes, int protection, int flags, int fd,
                             off64_t offset) noexcept {
  return mapped(REAL(mmap64)(hint, bytes, protection, flags, fd, offset), bytes, protection, flags,
                fd, arch::caller());
}

LEAKLINE_EXPORT int munmap(void* address, size_t bytes) noexcept {
  before_memory_release();
  const mappings::Ticket ticket = mappings::take_ticket();
  const int result = REAL(munmap)(address, bytes);
  if (result == 0) mappings::unmapped(pages_at(address, bytes), ticket);
  return result;
}

LEAKLINE_EXPORT void* mremap(void* old, size_t old_bytes, size_t bytes, int flags, ...) noexcept {
  va_list rest;
  va_start(rest, flags);
  void* target = (flags & (MREMAP_FIXED | MREMAP_DONTUNMAP)) != 0 ? va_arg(rest, void*) : nullptr;
  va_end(rest);
  before_memory_release();
  const mappings::Ticket ticket = mappings::take_ticket();
  void* address = REAL(mremap)(old, old_bytes, bytes, flags, target);
  if (address == MAP_FAILED) return address;
  const Span gone = pages_at(old, (flags & MREMAP_DONTUNMAP) != 0 ? 0 : old_bytes);
  mappings::remapped(address_of(old), gone, pages_at(address, bytes), ticket, arch::caller());
  return address;
}

}  // namespace leakline
