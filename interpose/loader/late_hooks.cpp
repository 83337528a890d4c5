#include "interpose/loader/late_hooks.h"

#include <algorithm>
#include <cstring>

// sections.ld defines these.
extern "C" [[gnu::visibility("hidden")]] leakline::loader::LateHook leakline_late_hooks_begin[];
extern "C" [[gnu::visibility("hidden")]] leakline::loader::LateHook leakline_late_hooks_end[];

namespace leakline::loader {
namespace {

std::span<LateHook> late_hooks() { return {leakline_late_hooks_begin, leakline_late_hooks_end}; }

}  // namespace

uintptr_t last_definition_of(const char* name) {
  struct Search {
    const char* name;
    uintptr_t found;
  } search = {name, 0};
  const auto visit = [](dl_phdr_info* object, size_t /*size*/, void* erased) {
    auto& state = *static_cast<Search*>(erased);
    for (const auto& segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
      const auto* dynamic = pointer_to<ElfW(Dyn)>(object->dlpi_addr + segment.p_vaddr);
      if (segment.p_type != PT_DYNAMIC || dynamic == _DYNAMIC) continue;
      if (const uintptr_t address = ElfObject(object->dlpi_addr, dynamic).address(state.name))
        state.found = address;
    }
    return 0;
  };
  dl_iterate_phdr(visit, &search);
  return search.found;
}

uintptr_t LateHook::stand_in_for(uintptr_t found) {
  if (found == 0 || found == address()) return found;
  uintptr_t bound = 0;
  if (definition.compare_exchange_strong(bound, found) || bound == found) return address();
  const uintptr_t wrapper = wrap == nullptr || landmarks.self.contains(found) ? 0 : wrap(found);
  return wrapper != 0 ? wrapper : found;
}

// Prefers the next definition among the objects loaded at start, since that may be another preload
// which wraps the library.
uintptr_t LateHook::resolve() {
  const uintptr_t next = find_next(name);
  return stand_in_for(next != 0 ? next : last_definition_of(name));
}

// Start-up calls this for each of our symbols. Comparing two letters first avoids nearly every
// strcmp.
LateHook* find_late_hook(const char* name) {
  const auto found = std::ranges::find_if(late_hooks(), [&](const LateHook& hook) {
    return hook.name[0] == name[0] && hook.name[1] == name[1] && std::strcmp(hook.name, name) == 0;
  });
  return found == late_hooks().end() ? nullptr : &*found;
}

void forget_definitions_in(Span object) {
  for (LateHook& hook : late_hooks()) {
    if (object.contains(hook.definition.load(kRelaxed))) hook.definition.store(0, kRelaxed);
  }
}

}  // namespace leakline::loader
