// Which loaded object holds an address. Lock-free; may run in a signal handler.
#pragma once

#include <link.h>

#include "interpose/loader/elf.h"

namespace leakline::loader {

struct LoadedObject {
  Span span;
  const link_map* map = nullptr;
  uintptr_t unwind_index = 0;  // its .eh_frame_hdr, if it has one

  explicit operator bool() const { return map != nullptr; }
};

// Call first. False if the loader is one whose records we cannot read.
bool prepare_module_map(const link_map& own, const ElfObject& libc);

// False for generated code, and for anything else outside the loaded objects.
LoadedObject object_at(uintptr_t address);

}  // namespace leakline::loader
