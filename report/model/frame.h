// One place in the traced program's code.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "interpose/format/terms.h"

namespace leakline {

struct Frame {
  std::string function;  // empty when unknown
  std::string file;      // empty when unknown
  int line = 0;          // 0 when unknown
  Language language = Language::native;
  std::string module;   // the binary's path, for a native frame
  uint64_t offset = 0;  // the call's address in that binary
  bool inlined = false;
  bool own = false;    // the user's code, rather than a runtime or an installed package
  int cell = 0;        // the number of a notebook's cell, if that is known
  std::string source;  // the line's text, if it is in no file
};

using FrameId = uint32_t;  // index into Report::frames

}  // namespace leakline
