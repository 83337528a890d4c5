// Our place among the loaded objects, and the functions that our hooks stand in front of.
// Never blocks; may run in a signal handler.
#pragma once

#include "interpose/loader/elf.h"
#include "interpose/loader/module_map.h"

#define LEAKLINE_EXPORT extern "C" [[gnu::visibility("default")]]
// For a function whose versions in libc behave differently. The .map file hides its own name.
#define LEAKLINE_VERSIONED(alias, symbol) \
  asm(".symver " #alias ", " symbol);     \
  LEAKLINE_EXPORT

// For a function of glibc's that we do not hook, and that has moved or is missing in some release.
#define FROM_GLIBC(name) FROM_GLIBC_AS(decltype(::name), #name)
#define FROM_GLIBC_AS(type, name)                                      \
  ([] {                                                                \
    static constinit std::atomic<uintptr_t> cached = 0;                \
    if (cached.load(kRelaxed) == 0)                                    \
      cached.store(::leakline::loader::find_in_glibc(name), kRelaxed); \
    return ::leakline::pointer_to<type>(cached.load(kRelaxed));        \
  }())

// The definition of `name` that the program would have used without us.
#define REAL(name) REAL_AS(decltype(::name), #name, "")
#define REAL_AS(type, name, version)                                                      \
  ([] {                                                                                   \
    static constinit std::atomic<uintptr_t> cached = 0;                                   \
    return ::leakline::pointer_to<type>(::leakline::loader::next(cached, name, version)); \
  }())

namespace leakline::loader {

// 0 if no later object defines it.
uintptr_t find_next(const char* name, const char* version = "");

inline uintptr_t next(std::atomic<uintptr_t>& cached, const char* name, const char* version) {
  uintptr_t address = cached.load(kRelaxed);
  if (address == 0) [[unlikely]] {
    address = find_next(name, version);
    cached.store(address, kRelaxed);
  }
  return address;
}

// From libc, or before glibc 2.34 from libpthread, libdl or librt, which we bring with us. 0 if
// this glibc has no such symbol. To import one would tie us to the release that we were built on.
uintptr_t find_in_glibc(const char* name);

// Where the objects that matter to us lie. Valid after find_landmarks().
struct Landmarks {
  Span self;
  Span program;
  Span libc;
  Span libpthread;  // before glibc 2.34, its calls to libc come through our hooks
  Span loader;
  Span allocator;  // the object that defines the next malloc, unless that is libc
  ElfObject libc_symbols;
  const char* own_path;
  uintptr_t main_thread;  // its thread pointer
};
extern Landmarks landmarks;
// False if the loader is one whose records we cannot read.
bool find_landmarks();

// Whether the program, or an earlier preload, defines `name` so that calls never reach us.
bool is_shadowed(const char* name);

// dlsym on a handle and RTLD_DEEPBIND both look in libc without asking us. This points libc's
// symbols at our hooks wherever the hook goes straight on to libc, so no call changes its target.
// It also hides each hook that has no real function behind it, such as operator new in a C program,
// so that libraries loaded later bind as they would without us. Late hooks are not hidden. False if
// libc stayed as it was.
bool rebind_symbols();

}  // namespace leakline::loader
