// Finds the interpreter of a process that has no library of ours to describe it.
#pragma once

#include "interpose/format/guide.h"
#include "report/keepers/process_memory.h"

namespace leakline {

struct FoundPython {
  format::Guide guide{};
  std::string binary;  // the interpreter's executable or library, as the process names it
};

// Nothing unless a CPython runs there. Throws Unreadable for one that we cannot read.
std::optional<FoundPython> locate_python(ProcessMemory& memory);

}  // namespace leakline
