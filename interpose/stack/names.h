// The modules and managed functions that frames refer to, each stored in the ledger once.
// Lock-free; may run in a signal handler.
#pragma once

#include "interpose/stack/runtime.h"
#include "interpose/sys/callback.h"

namespace leakline::stack {

struct ModuleRef {
  Span span;  // empty for generated code
  uintptr_t base = 0;
  format::Ref ref = 0;
};
ModuleRef module_at(uintptr_t address);

Location location_of(const ManagedFrame& frame);

// For work on names, which takes much stack and may call into a runtime.
void name_aside(Callback<> task);

// 0 if there is no room.
format::Ref intern_function(Language language, std::string_view name, std::string_view file);

}  // namespace leakline::stack
