// Loads a shared library without the loader, so that the host never sees it. dlopen would hand the
// library and its dependencies to anyone who later asks for those names, in place of the versions
// that they ship.
#pragma once

#include <optional>

#include "interpose/loader/elf.h"

namespace leakline::loader {

// Gives the address for an undefined symbol, or 0 if there is none.
using Import = uintptr_t(std::string_view name);

// `file` holds the bytes of its file. Nothing if the library needs a symbol or a kind of relocation
// that we lack. No initialiser runs, and the library's thread-local variables must stay unused. A
// forked child inherits it.
std::optional<ElfObject> load_privately(std::string_view file, Import* import);

}  // namespace leakline::loader
