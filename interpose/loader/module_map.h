// Which loaded object holds an address. Lock-free; may run in a signal handler.
#pragma once

#include <link.h>

#include "interpose/sys/raw.h"

namespace leakline::loader {

struct LoadedObject {
  Span span;
  const link_map* map = nullptr;
  uintptr_t unwind_index = 0;  // its .eh_frame_hdr, if it has one

  explicit operator bool() const { return map != nullptr; }
};

// False for generated code, and for anything else outside the loaded objects.
LoadedObject object_at(uintptr_t address);

}  // namespace leakline::loader
