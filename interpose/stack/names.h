// The modules and managed functions that frames refer to, each stored in the ledger once.
// Lock-free; may run in a signal handler. Needs a side stack.
#pragma once

#include "interpose/format/ledger.h"
#include "interpose/sys/raw.h"

namespace leakline::stack {

struct ModuleRef {
  Span span;  // empty for generated code
  uintptr_t base = 0;
  format::Ref ref = 0;
};
ModuleRef module_at(uintptr_t address);

// 0 if there is no room.
format::Ref intern_function(Language language, std::string_view name, std::string_view file);

}  // namespace leakline::stack
