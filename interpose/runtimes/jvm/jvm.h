// Frames of HotSpot 17 to 25. Capturing can wait for a garbage collection to end.
#pragma once

#include "interpose/loader/elf.h"
#include "interpose/runtimes/jvm/interface.h"
#include "interpose/sys/callback.h"

namespace leakline::jvm {

// Needs a side stack.
void recognise(const loader::ElfObject& object);

// Whether this process has a JVM that we have joined, and that has not begun to die.
bool is_alive();

// For a callback of JVMTI's, where it is safe to ask for the Java frames. A stack that `capture`
// takes from the given call site has those alone.
void in_event(Callback<const arch::CallSite&> capture);

// Starts to sample the heap, and to answer the command's requests for a walk. Defined in heaps/.
void follow_heap(Interface<Invocation> vm, Interface<Tool> tool, Interface<Native> env,
                 int64_t capacity);

}  // namespace leakline::jvm
