// Hooks on a library that may be loaded long after the program has started, or never.
//
// A late hook is offered only while some loaded object defines its name, both to objects that bind
// to that name and through dlsym. Finding the definition takes the loader's lock, once.
#pragma once

#include "interpose/loader/linking.h"

// Starts the definition of an exported hook. Its body reaches the library through LATE_REAL(name).
// LateHook::wrap may follow the parameters.
#define LEAKLINE_LATE_HOOK(Result, name, parameters, ...)             \
  LEAKLINE_EXPORT Result name parameters;                             \
  static Result hook_##name parameters __attribute__((alias(#name))); \
  LEAKLINE_LATE_ENTRY(name, hook_##name, __VA_ARGS__);                \
  Result name parameters
#define LATE_REAL(name) late_##name.real<decltype(name)>()

// For a hook that only dlsym on a handle hands out.
#define LEAKLINE_LATE_ENTRY(name, hook, ...)                                                    \
  [[gnu::used,                                                                                  \
    gnu::section(".late_hooks")]] static constinit ::leakline::loader::LateHook late_##name = { \
      #name, [] { return reinterpret_cast<uintptr_t>(hook); },                                  \
      [] { return late_##name.resolve(); }, __VA_ARGS__}

namespace leakline::loader {

struct alignas(64) LateHook {
  const char* name;
  uintptr_t (*address)();
  uintptr_t (*resolver)();
  // Gives another hook, in front of a further definition, or 0 if there are too many.
  uintptr_t (*wrap)(uintptr_t definition) = nullptr;
  std::atomic<uintptr_t> definition = 0;

  template <class Function>
  Function* real() {
    if (definition.load(kRelaxed) == 0) resolve();
    return pointer_to<Function>(definition.load(kRelaxed));
  }

  // What to hand out in place of `found`. The hook stands in front of one definition at a time, so
  // without `wrap` a second library with that name is left unhooked.
  uintptr_t stand_in_for(uintptr_t found);
  // The same for the next definition, or else that of the object loaded last; 0 if there is none.
  uintptr_t resolve();
};

// 0 if there is none. Unlike RTLD_NEXT, it finds a library that was loaded with RTLD_LOCAL, as
// Python's extensions are.
uintptr_t last_definition_of(const char* name);

// Null if that name has none.
LateHook* find_late_hook(const char* name);

// Call before the object is unmapped.
void forget_definitions_in(Span object);

}  // namespace leakline::loader
