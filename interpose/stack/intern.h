// Stores a thread's stack in its tree. Most new stacks differ from the thread's last new one only
// in their innermost frames, and the rest need no naming or looking up. Lock-free; may run in a
// signal handler.
#pragma once

#include "interpose/ledger/site_tree.h"
#include "interpose/stack/runtime.h"

namespace leakline::stack {

// Valid when zeroed.
class LastInternedStack {
 public:
  // Returns the new stack's innermost node, or nothing if there is no room. `leaf` is as in
  // SiteKey.
  std::optional<format::NodeId> replace(RuntimeFrames& thread, format::Ref leaf,
                                        ledger::SiteTree& tree);
  void forget() { size_ = 0; }

 private:
  size_t size_;
  std::array<ledger::Frame, format::kMaxFrames> frames_;  // outermost first
};

}  // namespace leakline::stack
