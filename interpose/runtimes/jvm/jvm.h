// Frames of HotSpot 17 to 25. Capturing can wait for a garbage collection to end.
#pragma once

#include "interpose/loader/elf.h"

namespace leakline::jvm {

// Needs a side stack.
void recognise(const loader::ElfObject& object);

// Returns a stand-in for JNI_CreateJavaVM that also joins the new JVM as a JVMTI agent. Unlike
// JAVA_TOOL_OPTIONS, this makes the JVM print nothing.
void* wrap_create_vm(void* create_vm);

}  // namespace leakline::jvm
