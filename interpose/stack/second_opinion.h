// The checked build's test of find_site().
#pragma once

#include "interpose/stack/capture.h"

namespace leakline::stack {

// Takes the stack again without any accelerator, and traps unless it is the stack of `cell`.
void check_site(Capture& capture, const arch::CallSite& start, Languages runtimes, SiteKey key,
                format::Ref cell);

}  // namespace leakline::stack
