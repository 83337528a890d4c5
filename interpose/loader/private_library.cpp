#include "interpose/loader/private_library.h"

#include <sys/mman.h>

#include "interpose/sys/memory.h"

namespace leakline::loader {
namespace {

// The region under it is zeroed already, which serves as the segment's bss.
bool copy_segment(std::string_view file, uintptr_t base, const ElfW(Phdr) & segment) {
  const uintptr_t begin = base + segment.p_vaddr;
  if (segment.p_offset + segment.p_filesz > file.size()) return false;
  __builtin_memcpy(pointer_to(begin), &file[segment.p_offset], segment.p_filesz);
  return (segment.p_flags & PF_X) == 0 ||
         sys::call(SYS_mprotect, page_of(begin), begin + segment.p_filesz - page_of(begin),
                   protection_of(segment)) == 0;
}

// An even word is the address of a word to relocate, and an odd one a bitmap of those that follow.
void relocate_packed(const ElfObject& library) {
  uintptr_t* next = nullptr;
  for (uintptr_t entry : library.packed_relocations()) {
    const bool is_bitmap = entry % 2 != 0;
    if (!is_bitmap) next = pointer_to<uintptr_t>(library.base() + entry);
    uintptr_t* word = std::exchange(next, next + (is_bitmap ? 63 : 1));
    for (entry = is_bitmap ? entry >> 1 : 1; entry != 0; entry >>= 1, ++word) {
      if (entry % 2 != 0) *word += library.base();
    }
  }
}

// False if the library needs anything that we cannot give it.
bool relocate(const ElfObject& library, Import* import) {
  if (library.has_unusual_relocations()) return false;
  relocate_packed(library);
  for (const auto& list : library.relocations()) {
    for (const auto& relocation : list) {
      auto& word = *pointer_to<uintptr_t>(library.base() + relocation.r_offset);
      const auto type = static_cast<uint32_t>(ELF64_R_TYPE(relocation.r_info));
      const Symbol& symbol = library.symbol(ELF64_R_SYM(relocation.r_info));
      if (type == arch::kRelocateRelative) {
        word = library.base() + relocation.r_addend;
      } else if (type == arch::kRelocateData || type == arch::kRelocateCall ||
                 type == arch::kRelocateWord) {
        const uintptr_t target = symbol.st_shndx == SHN_UNDEF ? import(library.name_of(symbol))
                                                              : library.base() + symbol.st_value;
        if ((target == 0 && ELF64_ST_BIND(symbol.st_info) != STB_WEAK) ||
            ELF64_ST_TYPE(symbol.st_info) == STT_GNU_IFUNC)
          return false;
        word = target + relocation.r_addend;
      } else if (type != arch::kRelocateNothing && type != arch::kRelocateThreadModule) {
        return false;
      }
    }
  }
  return true;
}

}  // namespace

std::optional<ElfObject> load_privately(std::string_view file, Import* import) {
  const auto segments = program_headers(address_of(file.data()));
  size_t bytes = 0;
  uintptr_t dynamic = 0;
  for (const auto& segment : segments) {
    if (segment.p_type == PT_LOAD) bytes = std::max(bytes, segment.p_vaddr + segment.p_memsz);
    if (segment.p_type == PT_DYNAMIC) dynamic = segment.p_vaddr;
  }
  const uintptr_t base =
      dynamic == 0 ? 0 : address_of(sys::map_region(bytes, sys::Lifetime::inherited));
  if (base == 0) return std::nullopt;
  for (const auto& segment : segments) {
    if (segment.p_type == PT_LOAD && !copy_segment(file, base, segment)) {
      sys::unmap_region(pointer_to(base));
      return std::nullopt;
    }
  }
  const ElfObject library(base, pointer_to<ElfW(Dyn)>(base + dynamic));
  if (relocate(library, import)) return library;
  sys::unmap_region(pointer_to(base));
  return std::nullopt;
}

}  // namespace leakline::loader
