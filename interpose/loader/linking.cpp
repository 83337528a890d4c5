#include "interpose/loader/linking.h"

#include "interpose/loader/late_hooks.h"
#include "interpose/sys/text.h"

namespace leakline::loader {

constinit Landmarks landmarks{};

namespace {

// The next definition of each of our symbols, noted before libc's own came to name us.
constinit std::array<uintptr_t, 512> noted_next{};
constinit std::atomic<bool> rebound = false;

const link_map* own_map() {
  const link_map* map = _r_debug.r_map;
  while (map != nullptr && map->l_ld != _DYNAMIC) map = map->l_next;
  return map;
}

const link_map* map_named(std::string_view name) {
  const link_map* map = _r_debug.r_map;
  while (map != nullptr && base_name(map->l_name) != name) map = map->l_next;
  return map;
}

const link_map* libc_map() { return map_named("libc.so.6"); }

// Objects that were loaded at start stay loaded, so the walk needs no lock.
uintptr_t search_after(const link_map* map, const char* name, std::string_view version) {
  for (map = map->l_next; map != nullptr; map = map->l_next) {
    if (const uintptr_t address = ElfObject(*map).address(name, version)) return address;
  }
  return 0;
}

bool is_hook(const ElfObject& self, const Symbol& symbol) {
  return symbol.st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol.st_info) == STT_FUNC &&
         !std::string_view(self.name_of(symbol)).starts_with("leakline_");
}

}  // namespace

uintptr_t find_next(const char* name, const char* version) {
  const link_map* own = own_map();
  if (!rebound.load(kAcquire)) {  // pairs with the store in rebind_symbols()
    const uintptr_t address = search_after(own, name, version);
    // If the program loads libc ahead of us, nothing follows.
    return address != 0 ? address : ElfObject(*libc_map()).address(name, version);
  }
  const ElfObject self(*own);
  const Symbol* symbol = self.find(name, version);
  return symbol == nullptr ? 0 : noted_next[symbol - &self.symbol(0)];
}

void find_landmarks() {
  const link_map* libc = libc_map();
  landmarks.self = object_at(address_of(_DYNAMIC)).span;
  landmarks.program = object_at(address_of(_r_debug.r_map->l_ld)).span;
  landmarks.libc = object_at(address_of(libc->l_ld)).span;
  landmarks.loader = object_at(_r_debug.r_brk).span;
  landmarks.libc_symbols = ElfObject(*libc);
  landmarks.own_path = own_map()->l_name;
  landmarks.main_thread = arch::thread_pointer();
  const uintptr_t malloc = find_next("malloc");
  if (!landmarks.libc.contains(malloc)) landmarks.allocator = object_at(malloc).span;
  sys::read_clock = landmarks.libc_symbols.function<sys::ReadClock>("clock_gettime");
}

bool is_shadowed(const char* name) {
  const link_map* own = own_map();
  for (const link_map* map = _r_debug.r_map; map != own; map = map->l_next) {
    if (ElfObject(*map).find(name) != nullptr) return true;
  }
  return false;
}

bool rebind_symbols() {
  const ElfObject self(*own_map());
  const ElfObject& libc = landmarks.libc_symbols;
  const std::span<Symbol> symbols = self.symbols();
  if (symbols.size() > noted_next.size()) return false;
  for (size_t index = 0; index < symbols.size(); ++index) {
    if (!is_hook(self, symbols[index])) continue;
    const std::string_view version = self.version_of(symbols[index]);
    noted_next[index] =
        find_next(self.name_of(symbols[index]), version.empty() ? "" : version.data());
  }
  rebound.store(true, kRelease);

  const SymbolsUnlocked ours(self);
  const SymbolsUnlocked theirs(libc);
  for (size_t index = 0; index < symbols.size(); ++index) {
    Symbol& hook = symbols[index];
    if (!is_hook(self, hook)) continue;
    if (LateHook* late = find_late_hook(self.name_of(hook))) {
      // The loader asks an indirect function's resolver at each binding.
      if (!ours) continue;
      hook.st_value = reinterpret_cast<uintptr_t>(late->resolver) - self.base();
      hook.st_info = ELF64_ST_INFO(STB_GLOBAL, STT_GNU_IFUNC);
    } else if (noted_next[index] == 0) {
      if (ours) hook.st_value = 0;  // the loader passes over a symbol without a value
    } else if (theirs) {
      libc.for_each_definition(self.name_of(hook), [&](Symbol& symbol) {
        if (libc.base() + symbol.st_value != noted_next[index]) return;
        symbol.st_value = self.base() + hook.st_value - libc.base();
      });
    }
  }
  return static_cast<bool>(theirs);
}

}  // namespace leakline::loader
