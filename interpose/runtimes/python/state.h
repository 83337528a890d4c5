// CPython's runtime, interpreters and threads. Needs a stack::RuntimeAccess. Never blocks.
#pragma once

#include "interpose/loader/elf.h"
#include "interpose/stack/runtime.h"

namespace leakline::python {

// `runtime` is the address of _PyRuntime.
void find_state(const loader::ElfObject& python, uintptr_t runtime);
// Call while Python code runs, so that phase() can tell when the cycle collector does.
void find_collector();

// Tells the command where the interpreter is.
void publish_state();

// True from the start of Py_Finalize until the next Py_Initialize.
bool is_finalizing();
stack::Phase phase();

// The state in which this thread is running Python code, if it is; otherwise any of its own, or 0.
uintptr_t running_thread_state(const stack::Unwinder& unwinder);

// The main thread's state, if this is another thread and holds the GIL. Otherwise 0.
uintptr_t still_main_state();

}  // namespace leakline::python
