#include "interpose/loader/elf.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>

namespace leakline::loader {
namespace {

constexpr uint16_t kHiddenVersion = 0x8000;

// The words at the start of a DT_GNU_HASH table.
enum GnuHashField { kBucketCount, kFirstHashed, kBloomWords, kBloomShift, kGnuHeaderWords };

uint32_t sysv_hash(std::string_view name) {
  uint32_t hash = 0;
  for (const char letter : name) {
    hash = (hash << 4) + static_cast<uint8_t>(letter);
    hash = (hash ^ ((hash >> 24) & 0xf0)) & 0x0fffffff;
  }
  return hash;
}

}  // namespace

ElfObject::ElfObject(uintptr_t base, const ElfW(Dyn) * dynamic)
    : base_(base),
      dynamic_(dynamic),
      symbols_(pointer_to<Symbol>(table(DT_SYMTAB))),
      names_(pointer_to<char>(table(DT_STRTAB))),
      gnu_hash_(pointer_to<uint32_t>(table(DT_GNU_HASH))),
      sysv_hash_(pointer_to<uint32_t>(table(DT_HASH))),
      versions_(pointer_to<uint16_t>(table(DT_VERSYM))) {}

uintptr_t ElfObject::entry(int64_t tag) const {
  for (const auto* entry = dynamic_; entry != nullptr && entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == tag) return entry->d_un.d_ptr;
  }
  return 0;
}

// The loader has added the base to some entries already, and not to others. The table is at
// whichever address lies nearer to the dynamic section, wherever the object was linked to be.
uintptr_t ElfObject::table(int64_t tag) const {
  const uintptr_t value = entry(tag);
  const auto distance = [&](uintptr_t address) {
    return std::min(address - address_of(dynamic_), address_of(dynamic_) - address);
  };
  return value != 0 && distance(base_ + value) < distance(value) ? base_ + value : value;
}

uint32_t ElfObject::hash_name(std::string_view name) {
  uint32_t hash = 5381;
  for (const char letter : name) hash = hash * 33 + static_cast<uint8_t>(letter);
  return hash;
}

const uint32_t* ElfObject::gnu_buckets() const {
  return gnu_hash_ + kGnuHeaderWords + size_t{2} * gnu_hash_[kBloomWords];
}

uint32_t ElfObject::first_candidate(std::string_view name, uint32_t hash) const {
  if (gnu_hash_ != nullptr && gnu_hash_[kBucketCount] != 0) {
    return gnu_buckets()[hash % gnu_hash_[kBucketCount]];
  }
  if (sysv_hash_ == nullptr || sysv_hash_[0] == 0) return 0;
  return sysv_hash_[2 + sysv_hash(name) % sysv_hash_[0]];
}

uint32_t ElfObject::next_candidate(uint32_t index) const {
  if (gnu_hash_ == nullptr) return sysv_hash_[2 + sysv_hash_[0] + index];
  const uint32_t link = gnu_buckets()[gnu_hash_[kBucketCount] + index - gnu_hash_[kFirstHashed]];
  return (link & 1) != 0 ? 0 : index + 1;
}

std::span<Symbol> ElfObject::symbols() const {
  if (sysv_hash_ != nullptr) return {symbols_, sysv_hash_[1]};
  if (gnu_hash_ == nullptr) return {};
  uint32_t last = *std::max_element(gnu_buckets(), gnu_buckets() + gnu_hash_[kBucketCount]);
  while (last != 0 && next_candidate(last) != 0) ++last;
  return {symbols_, last + 1};
}

std::string_view ElfObject::version_of(const Symbol& symbol) const {
  const int wanted = versions_ == nullptr ? 0 : versions_[&symbol - symbols_] & ~kHiddenVersion;
  if (wanted <= VER_NDX_GLOBAL) return {};
  for (uintptr_t at = table(DT_VERDEF); at != 0;) {
    const auto& version = *pointer_to<ElfW(Verdef)>(at);
    if (version.vd_ndx == wanted) {
      return names_ + pointer_to<ElfW(Verdaux)>(at + version.vd_aux)->vda_name;
    }
    at = version.vd_next == 0 ? 0 : at + version.vd_next;
  }
  return {};
}

Symbol* ElfObject::find(std::string_view name, std::string_view version) const {
  Symbol* found = nullptr;
  for_each_definition(name, [&](Symbol& symbol) {
    const bool hidden =
        versions_ != nullptr && (versions_[&symbol - symbols_] & kHiddenVersion) != 0;
    if (version.empty() ? !hidden : version_of(symbol).empty() || version_of(symbol) == version) {
      found = &symbol;
    }
  });
  return found;
}

uintptr_t ElfObject::address(std::string_view name, std::string_view version) const {
  const Symbol* symbol = find(name, version);
  if (symbol == nullptr) return 0;
  const uintptr_t address = base_ + symbol->st_value;
  return ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC ? arch::resolve_indirect(address)
                                                         : address;
}

Span ElfObject::extent(std::string_view name) const {
  const Symbol* symbol = find(name);
  if (symbol == nullptr) return {};
  return {base_ + symbol->st_value, base_ + symbol->st_value + symbol->st_size};
}

std::array<std::span<const ElfW(Rela)>, 2> ElfObject::relocations() const {
  const auto list = [this](int64_t tag, int64_t size_tag) {
    return std::span(pointer_to<const ElfW(Rela)>(table(tag)),
                     entry(size_tag) / sizeof(ElfW(Rela)));
  };
  return {list(DT_RELA, DT_RELASZ), list(DT_JMPREL, DT_PLTRELSZ)};
}

std::span<const uintptr_t> ElfObject::packed_relocations() const {
  return {pointer_to<const uintptr_t>(table(DT_RELR)), entry(DT_RELRSZ) / sizeof(uintptr_t)};
}

bool ElfObject::has_unusual_relocations() const {
  return entry(DT_RELSZ) != 0 || (entry(DT_FLAGS) & DF_TEXTREL) != 0;
}

std::span<const ElfW(Phdr)> program_headers(uintptr_t image) {
  const auto* header = pointer_to<ElfW(Ehdr)>(image);
  if (!sys::is_readable(image) || std::memcmp(header->e_ident, ELFMAG, SELFMAG) != 0) return {};
  const uintptr_t first = image + header->e_phoff;
  if (!sys::is_readable({first, first + header->e_phnum * sizeof(ElfW(Phdr))})) return {};
  return {pointer_to<const ElfW(Phdr)>(first), header->e_phnum};
}

int protection_of(const ElfW(Phdr) & segment) {
  return ((segment.p_flags & PF_R) != 0 ? PROT_READ : 0) |
         ((segment.p_flags & PF_W) != 0 ? PROT_WRITE : 0) |
         ((segment.p_flags & PF_X) != 0 ? PROT_EXEC : 0);
}

SymbolsUnlocked::SymbolsUnlocked(const ElfObject& object) {
  const uintptr_t symbols = address_of(&object.symbol(0));
  for (const auto& segment : program_headers(object.base())) {
    const uintptr_t begin = object.base() + segment.p_vaddr;
    if (segment.p_type != PT_LOAD || symbols - begin >= segment.p_memsz) continue;
    pages_ = {page_of(begin), begin + segment.p_memsz};
    protection_ = protection_of(segment);
    unlocked_ = sys::call(SYS_mprotect, pages_.begin, pages_.end - pages_.begin,
                          protection_ | PROT_WRITE) == 0;
  }
}

SymbolsUnlocked::~SymbolsUnlocked() {
  if (unlocked_) sys::call(SYS_mprotect, pages_.begin, pages_.end - pages_.begin, protection_);
}

}  // namespace leakline::loader
