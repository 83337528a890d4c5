// Symbol lookup in loaded objects. Unlike dlsym it takes no lock, allocates nothing and leaves
// dlerror alone, so it works before libc is ready and in a signal handler.
#pragma once

#include <link.h>

#include <span>
#include <string_view>

#include "interpose/sys/raw.h"

namespace leakline::loader {

using Symbol = ElfW(Sym);

class ElfObject {
 public:
  constexpr ElfObject() = default;
  ElfObject(uintptr_t base, const ElfW(Dyn) * dynamic);
  explicit ElfObject(const link_map& map) : ElfObject(map.l_addr, map.l_ld) {}

  // Visits every definition of `name`, one per version.
  template <class Visit>
  void for_each_definition(std::string_view name, Visit visit) const {
    const uint32_t hash = hash_name(name);
    for (uint32_t index = first_candidate(name, hash); index != 0; index = next_candidate(index)) {
      Symbol& symbol = symbols_[index];
      if (symbol.st_shndx != SHN_UNDEF && name == name_of(symbol)) visit(symbol);
    }
  }

  // An empty `version` asks for the default. A definition without a version matches any.
  [[nodiscard]] Symbol* find(std::string_view name, std::string_view version = {}) const;
  // 0 if there is no such symbol.
  [[nodiscard]] uintptr_t address(std::string_view name, std::string_view version = {}) const;
  [[nodiscard]] Span extent(std::string_view name) const;

  template <class Function>
  [[nodiscard]] Function* function(std::string_view name) const {
    return pointer_to<Function>(address(name));
  }

  [[nodiscard]] std::span<Symbol> symbols() const;
  [[nodiscard]] const char* name_of(const Symbol& symbol) const { return names_ + symbol.st_name; }
  [[nodiscard]] std::string_view version_of(const Symbol& symbol) const;
  [[nodiscard]] const Symbol& symbol(size_t index) const { return symbols_[index]; }
  [[nodiscard]] std::string_view soname() const {
    return entry(DT_SONAME) == 0 ? "" : names_ + entry(DT_SONAME);
  }
  [[nodiscard]] uintptr_t base() const { return base_; }
  [[nodiscard]] std::array<std::span<const ElfW(Rela)>, 2> relocations() const;
  [[nodiscard]] std::span<const uintptr_t> packed_relocations() const;
  // Relocations without addends, or of code.
  [[nodiscard]] bool has_unusual_relocations() const;

 private:
  static uint32_t hash_name(std::string_view name);
  [[nodiscard]] const uint32_t* gnu_buckets() const;
  [[nodiscard]] uint32_t first_candidate(std::string_view name, uint32_t hash) const;
  [[nodiscard]] uint32_t next_candidate(uint32_t index) const;
  [[nodiscard]] uintptr_t entry(int64_t tag) const;
  [[nodiscard]] uintptr_t table(int64_t tag) const;

  uintptr_t base_ = 0;
  const ElfW(Dyn) * dynamic_ = nullptr;
  Symbol* symbols_ = nullptr;
  const char* names_ = nullptr;
  const uint32_t* gnu_hash_ = nullptr;
  const uint32_t* sysv_hash_ = nullptr;
  const uint16_t* versions_ = nullptr;
};

// Empty if the object's ELF header is not at `image`.
std::span<const ElfW(Phdr)> program_headers(uintptr_t image);

// Makes an object's symbol table writable while this lives.
class SymbolsUnlocked {
 public:
  explicit SymbolsUnlocked(const ElfObject& object);
  ~SymbolsUnlocked();
  SymbolsUnlocked(const SymbolsUnlocked&) = delete;
  SymbolsUnlocked& operator=(const SymbolsUnlocked&) = delete;
  explicit operator bool() const { return unlocked_; }

 private:
  Span pages_;
  int protection_ = 0;
  bool unlocked_ = false;
};

int protection_of(const ElfW(Phdr) & segment);

}  // namespace leakline::loader
