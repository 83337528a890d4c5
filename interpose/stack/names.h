// The modules and managed functions that frames refer to, each stored in the ledger once.
// Lock-free; may run in a signal handler.
#pragma once

#include "interpose/stack/runtime.h"
#include "interpose/sys/callback.h"

namespace leakline::stack {

struct ModuleRef {
  Span span;  // empty for generated code
  uintptr_t base = 0;
  format::Ref ref = 0;
};

// A frame as the ledger stores it.
struct Name {
  format::Ref source;
  uint64_t place;
};

// Names the frames of one stack.
class FrameNamer {
 public:
  // Frames with one key have one name.
  [[nodiscard]] uint64_t key_of(const NativeFrame& frame) const {
    return frame.pc ^ unloads_ << arch::kAddressBits;
  }
  static uint64_t key_of(const ManagedFrame& frame) { return frame.key; }

  // Nothing for a frame that is to be left out.
  std::optional<Name> name_of(const NativeFrame& frame);
  static std::optional<Name> name_of(const ManagedFrame& frame);

 private:
  uint64_t unloads_ = unload_count();
  ModuleRef module_;
};

// For work on names, which takes much stack and may call into a runtime.
void name_aside(Callback<> task);

// 0 if there is no room.
format::Ref intern_function(Language language, std::string_view name, std::string_view file);

}  // namespace leakline::stack
