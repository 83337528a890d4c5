#include "interpose/sys/private_library.h"

#include <sys/mman.h>

#include "interpose/sys/files.h"
#include "interpose/sys/memory.h"

namespace leakline::sys {
namespace {

// The region under it is zeroed already, which serves as the segment's bss.
bool map_segment(const File& file, uintptr_t base, const ElfW(Phdr) & segment) {
  const uintptr_t begin = base + segment.p_vaddr;
  if ((segment.p_flags & PF_W) != 0) {
    return call(SYS_pread64, file.fd(), begin, segment.p_filesz, segment.p_offset) ==
           static_cast<long>(segment.p_filesz);
  }
  return call(SYS_mmap, page_of(begin), begin + segment.p_filesz - page_of(begin),
              protection_of(segment), MAP_PRIVATE | MAP_FIXED, file.fd(),
              page_of(segment.p_offset)) >= 0;
}

void relocate(const ElfObject& library, uintptr_t (*import)(std::string_view)) {
  for (const auto& list : library.relocations()) {
    for (const auto& relocation : list) {
      auto& word = *pointer_to<uintptr_t>(library.base() + relocation.r_offset);
      const auto type = static_cast<uint32_t>(ELF64_R_TYPE(relocation.r_info));
      const Symbol& symbol = library.symbol(ELF64_R_SYM(relocation.r_info));
      if (type == arch::kRelocateRelative) {
        word = library.base() + relocation.r_addend;
      } else if (type == arch::kRelocateData || type == arch::kRelocateCall ||
                 type == arch::kRelocateWord) {
        word =
            relocation.r_addend + (symbol.st_shndx == SHN_UNDEF ? import(library.name_of(symbol))
                                                                : library.base() + symbol.st_value);
      }
    }
  }
}

}  // namespace

std::optional<ElfObject> load_privately(const char* path, uintptr_t (*import)(std::string_view)) {
  const File file(path);
  alignas(ElfW(Ehdr)) std::array<char, arch::kPage> first_page;
  if (call(SYS_pread64, file.fd(), first_page.data(), first_page.size(), 0) != arch::kPage) {
    return std::nullopt;
  }
  const auto segments = program_headers(address_of(first_page.data()));
  size_t bytes = 0;
  uintptr_t dynamic = 0;
  for (const auto& segment : segments) {
    if (segment.p_type == PT_LOAD) bytes = std::max(bytes, segment.p_vaddr + segment.p_memsz);
    if (segment.p_type == PT_DYNAMIC) dynamic = segment.p_vaddr;
  }
  const uintptr_t base = dynamic == 0 ? 0 : address_of(map_region(bytes, Lifetime::inherited));
  if (base == 0) return std::nullopt;
  for (const auto& segment : segments) {
    if (segment.p_type == PT_LOAD && !map_segment(file, base, segment)) {
      unmap_region(pointer_to(base));
      return std::nullopt;
    }
  }
  const ElfObject library(base, pointer_to<ElfW(Dyn)>(base + dynamic));
  relocate(library, import);
  return library;
}

}  // namespace leakline::sys
