// From a call site to its cell in the ledger. Lock-free; may run in a signal handler.
// A stack that was seen before costs a walk and one cache lookup.
#pragma once

#include "interpose/ledger/cells.h"
#include "interpose/stack/runtime.h"

namespace leakline::stack {

struct SiteKey {
  Kind kind;
  uint16_t flags;
  ledger::Slot slot;
};

struct Site {
  format::Ref cell;
  bool is_new;  // to the cache, which makes it far dearer
};

Site find_site(Capture& capture, const arch::CallSite& start, SiteKey key, format::Tick now);

}  // namespace leakline::stack
