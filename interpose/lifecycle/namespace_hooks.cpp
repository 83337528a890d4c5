#include <dlfcn.h>

#include "interpose/loader/linking.h"
#include "interpose/record/event.h"

namespace leakline {

// Another namespace has a libc of its own, whose calls never reach us. Like dlsym, the real
// function answers by its caller's address, so this must end in a jump.
LEAKLINE_EXPORT void* dlmopen(Lmid_t space, const char* path, int flags) noexcept {
  if (space != LM_ID_BASE && is_tracing()) ledger::note_trouble(format::kOtherNamespace);
  return REAL(dlmopen)(space, path, flags);
}

}  // namespace leakline
