// Finds the layout of the interpreter that is loaded.
#pragma once

#include <optional>

#include "interpose/format/python_layout.h"
#include "interpose/loader/elf.h"

namespace leakline::python {

// Nothing for a version or a build that we do not know.
std::optional<Layout> find_layout(const loader::ElfObject& python);

// The offset of the cycle collector's `collecting` flag in a running interpreter's state, which in
// 3.8 is the runtime's; 0 if it is not found. Before 3.13 it moves between patch releases.
size_t find_collecting_offset(uintptr_t owner);

}  // namespace leakline::python
