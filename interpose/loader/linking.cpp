#include "interpose/loader/linking.h"

#include "interpose/loader/late_hooks.h"
#include "interpose/sys/libc_facts.h"
#include "interpose/sys/text.h"

namespace leakline::loader {

constinit Landmarks landmarks{};

namespace {

// The next definition of each of our symbols, saved before rebind_symbols() points libc's symbols
// at our hooks.
constinit std::array<uintptr_t, 512> noted_next{};
constinit std::atomic<bool> rebound = false;

const link_map* own_map() {
  const link_map* map = _r_debug.r_map;
  while (map != nullptr && map->l_ld != _DYNAMIC) map = map->l_next;
  return map;
}

constexpr std::array<std::string_view, 4> kPartsOfGlibc = {"libc.so.6", "libpthread.so.0",
                                                           "libdl.so.2", "librt.so.1"};

// Also compares sonames, since a preload may have loaded the library under another file name.
const link_map* part_of_glibc(std::string_view soname) {
  const link_map* map = _r_debug.r_map;
  while (map != nullptr && base_name(map->l_name) != soname &&
         !(base_name(map->l_name).starts_with(before(soname, soname.find('.'))) &&
           ElfObject(*map).soname() == soname))
    map = map->l_next;
  return map;
}

uintptr_t search_glibc(const char* name, std::string_view version) {
  for (const std::string_view soname : kPartsOfGlibc) {
    const link_map* part = part_of_glibc(soname);
    if (const uintptr_t address = part == nullptr ? 0 : ElfObject(*part).address(name, version))
      return address;
  }
  return 0;
}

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

bool is_in_glibc(uintptr_t address) {
  const link_map* map = object_at(address).map;
  return map != nullptr && std::ranges::count(kPartsOfGlibc, ElfObject(*map).soname()) != 0;
}

// Where glibc comes in parts, two of them may each define one function, as they do `open`.
bool point_at_hooks(const ElfObject& self, const ElfObject& part, bool has_twins) {
  const SymbolsUnlocked unlocked(part);
  const std::span<Symbol> symbols = self.symbols();
  for (size_t index = 0; unlocked && index < symbols.size(); ++index) {
    const Symbol& hook = symbols[index];
    if (!is_hook(self, hook) || noted_next[index] == 0) continue;
    const Symbol* twin = has_twins ? part.find(self.name_of(hook), self.version_of(hook)) : nullptr;
    const uintptr_t real = twin != nullptr && ELF64_ST_TYPE(twin->st_info) == STT_FUNC &&
                                   is_in_glibc(noted_next[index])
                               ? part.base() + twin->st_value
                               : noted_next[index];
    part.for_each_definition(self.name_of(hook), [&](Symbol& symbol) {
      if (part.base() + symbol.st_value == real)
        symbol.st_value = self.base() + hook.st_value - part.base();
    });
  }
  return static_cast<bool>(unlocked);
}

}  // namespace

uintptr_t find_next(const char* name, const char* version) {
  const link_map* own = own_map();
  if (!rebound.load(kAcquire)) {  // pairs with the store in rebind_symbols()
    const uintptr_t address = search_after(own, name, version);
    // If the program loads libc ahead of us, nothing follows.
    return address != 0 ? address : search_glibc(name, version);
  }
  const ElfObject self(*own);
  const Symbol* symbol = self.find(name, version);
  return symbol == nullptr ? 0 : noted_next[symbol - &self.symbol(0)];
}

uintptr_t find_in_glibc(const char* name) { return search_glibc(name, ""); }

bool find_landmarks() {
  const link_map* libc = part_of_glibc(kPartsOfGlibc[0]);
  if (libc == nullptr) return false;
  landmarks.libc_symbols = ElfObject(*libc);
  sys::describe_error = landmarks.libc_symbols.function<sys::DescribeError>("strerrordesc_np");
  sys::error_descriptions =
      pointer_to<const char* const>(landmarks.libc_symbols.address("sys_errlist"));
  // A program that reads this flag has a copy of its own, and some releases update only that.
  const uintptr_t copy = ElfObject(*_r_debug.r_map).address("__libc_single_threaded");
  sys::never_had_threads =
      pointer_to<const char>(copy != 0 ? copy : find_in_glibc("__libc_single_threaded"));
  if (!prepare_module_map(*own_map(), landmarks.libc_symbols)) return false;
  landmarks.self = object_at(address_of(_DYNAMIC)).span;
  landmarks.program = object_at(address_of(_r_debug.r_map->l_ld)).span;
  landmarks.libc = object_at(address_of(libc->l_ld)).span;
  landmarks.libpthread = object_at(find_in_glibc("pthread_create")).span;
  landmarks.loader = object_at(_r_debug.r_brk).span;
  landmarks.own_path = own_map()->l_name;
  landmarks.main_thread = arch::thread_pointer();
  const uintptr_t malloc = find_next("malloc");
  if (!landmarks.libc.contains(malloc)) landmarks.allocator = object_at(malloc).span;
  return true;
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
  const std::span<Symbol> symbols = self.symbols();
  if (symbols.size() > noted_next.size()) return false;
  for (size_t index = 0; index < symbols.size(); ++index) {
    if (!is_hook(self, symbols[index])) continue;
    const std::string_view version = self.version_of(symbols[index]);
    noted_next[index] =
        find_next(self.name_of(symbols[index]), version.empty() ? "" : version.data());
  }
  rebound.store(true, kRelease);

  if (const SymbolsUnlocked ours(self); ours) {
    for (size_t index = 0; index < symbols.size(); ++index) {
      Symbol& hook = symbols[index];
      if (!is_hook(self, hook)) continue;
      if (LateHook* late = find_late_hook(self.name_of(hook))) {
        late->stand_in_for(noted_next[index]);
        // The loader asks an indirect function's resolver at each binding.
        hook.st_value = reinterpret_cast<uintptr_t>(late->resolver) - self.base();
        hook.st_info = ELF64_ST_INFO(STB_GLOBAL, STT_GNU_IFUNC);
      } else if (noted_next[index] == 0) {
        hook.st_value = 0;  // the loader passes over a symbol without a value
      }
    }
  }
  // From glibc 2.34 all parts but the first are empty.
  const size_t parts =
      landmarks.libc_symbols.find("pthread_create") != nullptr ? 1 : kPartsOfGlibc.size();
  return std::ranges::all_of(std::span(kPartsOfGlibc).first(parts), [&](std::string_view soname) {
    const link_map* part = part_of_glibc(soname);
    return part == nullptr || point_at_hooks(self, ElfObject(*part), parts > 1);
  });
}

}  // namespace leakline::loader
