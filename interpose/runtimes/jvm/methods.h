// The names and line tables of JVM methods, copied as each class is prepared. By the time that a
// method shows up in a stack, the thread may be inside the JVM and unable to ask.
#pragma once

#include "interpose/runtimes/jvm/interface.h"
#include "interpose/stack/runtime.h"
#include "interpose/sys/text.h"

namespace leakline::jvm {

// Calls into the JVM, so the thread must be in native code.
void remember_methods(Interface<Tool> tool, Handle type);

// As the source spells it, such as "java.util.ArrayList" or "int[][]".
struct ClassName {
  ClassName(Interface<Tool> tool, Handle type);
  Text<512> text;
};

// "Trainer.fit() at Trainer.java:41"
Text<1024> describe_frame(ToolFrame frame);

stack::Location locate_method(const stack::ManagedFrame& frame);

}  // namespace leakline::jvm
