#include "interpose/loader/relocated_data.h"

#include <sys/mman.h>
#include <algorithm>

namespace leakline::loader {

RelocatedData::RelocatedData(const ElfObject& object) {
  for (const auto& segment : program_headers(object.base())) {
    const uintptr_t begin = object.base() + segment.p_vaddr;
    // The loader leaves a last, partial page writable.
    if (segment.p_type == PT_GNU_RELRO)
      span_ = {round_up(begin, sizeof begin), page_of(begin + segment.p_memsz)};
  }
}

bool RelocatedData::write(uintptr_t place, std::span<const uintptr_t> words) const {
  const size_t bytes = place + words.size_bytes() - page_of(place);
  if (!span_.contains(place + words.size_bytes() - 1) ||
      sys::call(SYS_mprotect, page_of(place), bytes, PROT_READ | PROT_WRITE) != 0)
    return false;
  std::ranges::copy(words, pointer_to<uintptr_t>(place));
  sys::call(SYS_mprotect, page_of(place), bytes, PROT_READ);
  return true;
}

}  // namespace leakline::loader
