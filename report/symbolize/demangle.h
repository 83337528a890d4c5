#pragma once

#include <string>
#include <string_view>

namespace leakline {

// A symbol of C, C++ or Rust, as its source has it.
std::string demangled(std::string_view symbol);

}  // namespace leakline
